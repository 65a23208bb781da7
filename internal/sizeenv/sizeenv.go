// Package sizeenv names the environment variables that tell an application the
// largest size that its container can grow to.
package sizeenv

import "strconv"

// Variable is one environment variable.
type Variable struct{ Name, Value string }

// Variables returns those for a size. Each resource comes in two units, since
// a Pod's spec can put a variable into a flag but cannot do arithmetic.
func Variables(milliCPU, memoryBytes int64) []Variable {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	return []Variable{
		{"POLYPOD_MAX_MEMORY_BYTES", number(memoryBytes)},
		{"POLYPOD_MAX_MEMORY_MIB", number(memoryBytes >> 20)},
		{"POLYPOD_MAX_MILLICPUS", number(milliCPU)},
		{"POLYPOD_MAX_CPUS", number((milliCPU + 999) / 1000)},
	}
}
