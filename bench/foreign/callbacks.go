// Go calls the C library's qsort, which calls back into Go.
package main

/*
#include <stdlib.h>
extern int byDigits(void *, void *);
static inline void sort_numbers(long *numbers, size_t count) {
	qsort(numbers, count, sizeof *numbers, (int (*)(const void *, const void *))byDigits);
}
*/
import "C"

import (
	"fmt"
	"os"
	"strconv"
	"unsafe"
)

//go:noinline
func digitSum(n int64) (sum int64) {
	for base := int64(3); base < 8; base++ {
		for rest := n; rest > 0; rest /= base {
			sum += rest % base
		}
	}
	return
}

//export byDigits
func byDigits(a, b unsafe.Pointer) C.int {
	return C.int(digitSum(*(*int64)(a)) - digitSum(*(*int64)(b)))
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	numbers := make([]C.long, 10000)
	for round := 0; round < rounds; round++ {
		for i := range numbers {
			numbers[i] = C.long((i*104729 + round) % 1000003)
		}
		C.sort_numbers(&numbers[0], C.size_t(len(numbers)))
	}
	fmt.Println(numbers[0])
}
