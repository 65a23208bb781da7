package quantity

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	jsonfields "k8s.io/apimachinery/third_party/forked/golang/json"
)

// This file finds the quantities in some JSON, by following a Go type through its tokens.
// A decoded map would not do: a decoder also parses the first value of a key that is given twice.

var (
	quantityType = reflect.TypeFor[resource.Quantity]()
	// noType is that of a value for which the Go type has no place.
	noType = reflect.TypeFor[any]()
)

type walker struct {
	tokens *json.Decoder
	visit  func(path *field.Path, text string) error
	// fault is the error of the visit that ended the walk, with its field.
	fault error
}

// visitQuantities returns the first error of visit, which it calls with each text that decoding would parse as a quantity.
func visitQuantities(data []byte, into any, visit func(path *field.Path, text string) error) error {
	w := &walker{tokens: json.NewDecoder(bytes.NewReader(data)), visit: visit}
	w.tokens.UseNumber()
	_ = w.value(reflect.TypeOf(into), nil) // the decoder tells of a syntax error, before it parses any quantity
	return w.fault
}

// value reads the next value, which is to be decoded into a type.
func (w *walker) value(t reflect.Type, path *field.Path) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if kind := t.Kind(); t == quantityType || kind != reflect.Struct && kind != reflect.Map && kind != reflect.Slice {
		return w.leaf(t, path)
	}
	opening, err := w.tokens.Token()
	if _, hasMembers := opening.(json.Delim); !hasMembers {
		return err
	}
	for i := 0; w.tokens.More(); i++ {
		if opening == json.Delim('[') {
			err = w.value(itemType(t), path.Index(i))
		} else {
			err = w.member(t, path)
		}
		if err != nil {
			return err
		}
	}
	_, err = w.tokens.Token()
	return err
}

// member reads the next key of an object, and its value.
func (w *walker) member(parent reflect.Type, path *field.Path) error {
	token, err := w.tokens.Token()
	if err != nil {
		return err
	}
	key, _ := token.(string)
	return w.value(memberType(parent, key), path.Child(key))
}

func (w *walker) leaf(t reflect.Type, path *field.Path) error {
	var raw json.RawMessage
	if err := w.tokens.Decode(&raw); err != nil || t != quantityType || string(raw) == "null" {
		return err
	}
	// Quantity.UnmarshalJSON trims it so, and decodes no escapes.
	if err := w.visit(path, strings.TrimSpace(strings.Trim(string(raw), `"`))); err != nil {
		w.fault = fmt.Errorf("%.200s: %w", path, err)
	}
	return w.fault
}

func itemType(list reflect.Type) reflect.Type {
	if list.Kind() == reflect.Slice {
		return list.Elem()
	}
	return noType
}

// memberType matches a key in any case, as encoding/json does.
func memberType(parent reflect.Type, key string) reflect.Type {
	if parent.Kind() == reflect.Map {
		return parent.Elem()
	}
	if member, _, _, err := jsonfields.LookupPatchMetadataForStruct(parent, key); err == nil {
		return member
	}
	return noType
}
