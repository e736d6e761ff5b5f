// One goroutine waits for input, which must not stop the other.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"syscall"
	"time"
)

func main() {
	if err := syscall.SetNonblock(0, true); err != nil {
		log.Fatal(err)
	}
	go func() {
		time.Sleep(50 * time.Millisecond)
		fmt.Println("tick")
	}()
	line, _ := bufio.NewReader(os.NewFile(0, "stdin")).ReadString('\n')
	fmt.Print("read ", line)
}
