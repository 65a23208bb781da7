// Package simulation tests both roles together, against the agent's real engine,
// on a model of a cluster with two nodes. It has only tests.
//
// Everything takes turns on one goroutine, under a fake clock and in an order that
// a seed decides. A role runs only when the real one would: after a change in its
// cache or its agent, or at the time that it asked for.
package simulation
