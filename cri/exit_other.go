//go:build !linux

package cri

import (
	"context"
	"errors"
)

func awaitExit(context.Context, int) error { return errors.ErrUnsupported }
