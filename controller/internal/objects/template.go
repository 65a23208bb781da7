package objects

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/polypod/polypod/api/v1alpha1"
)

// Normalize rewrites templates so that those which mean the same are the same.
// The API server keeps a null, such as charts leave, when it creates a
// resource, and drops it at the first patch.
func Normalize(versions []v1alpha1.Version) {
	for _, v := range versions {
		if v.Template == nil {
			continue
		}
		var template any
		decoder := json.NewDecoder(bytes.NewReader(v.Template.Raw))
		decoder.UseNumber()
		if decoder.Decode(&template) == nil {
			dropNulls(template)
			v.Template.Raw, _ = json.Marshal(template) // it has just been decoded
		}
	}
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, field any) bool { return field == nil })
		for _, field := range value {
			dropNulls(field)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
