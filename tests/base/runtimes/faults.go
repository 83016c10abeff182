// Go finds nil pointers by faults, and takes every signal on an alternate stack of its own.
package main

// static int spin(int n) { volatile int sum = 0; while (n--) sum++; return sum; }
import "C"
import "fmt"

func panics(pointer *int) (count int) {
	defer func() {
		if recover() != nil {
			count = 1
		}
	}()
	return *pointer
}

func main() {
	counts := make(chan int)
	for worker := 0; worker < 4; worker++ {
		go func() {
			count := 0
			for i := 0; i < 2500; i++ {
				C.spin(20000)
				count += panics(nil)
			}
			counts <- count
		}()
	}
	fmt.Println(<-counts+<-counts+<-counts+<-counts, "panics")
}
