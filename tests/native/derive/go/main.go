// Spends its time in Go, in C, in Go that C has called, and on the runtime's system stack.
package main

// void in_c(long count);
// void calls_back(long count);
import "C"
import "runtime"

type node struct{ left, right *node }

var total int

//go:noinline
func inGo(count int) {
	for i := 0; i < count; i++ {
		total += i ^ total
	}
}

//export calledBack
func calledBack(count C.long) {
	inGo(int(count))
}

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

//go:noinline
func round() {
	inGo(3000000)
	C.in_c(2000000)
	C.calls_back(3000000)
	kept := tree(15)
	runtime.GC()
	runtime.KeepAlive(kept)
}

func main() {
	for i := 0; i < 40; i++ {
		round()
	}
}
