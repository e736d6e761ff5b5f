// A net/http server on the socket that `listen` gives. With an argument it is a probe, which passes once the server
// has left its mark.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
)

const mark = "/tmp/serving"

func main() {
	if len(os.Args) > 1 {
		must(os.Stat(mark))
		fmt.Println("healthy")
		return
	}
	listener := must(net.FileListener(os.NewFile(4, "listener")))
	must(os.Create(mark))

	http.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) {
		w.Write(must(io.ReadAll(r.Body)))
	})

	// Nobody is answered until `of` requests are waiting.
	var arrived int
	var lock sync.Mutex
	full := make(chan struct{})
	http.HandleFunc("GET /meet", func(w http.ResponseWriter, r *http.Request) {
		lock.Lock()
		if arrived++; arrived == must(strconv.Atoi(r.FormValue("of"))) {
			close(full)
		}
		lock.Unlock()
		<-full
		fmt.Fprint(w, "met")
	})
	log.Fatal(http.Serve(listener, nil))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
