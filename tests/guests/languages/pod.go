package main

import (
	"fmt"
	"log"
	"os"
)

func contents(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	return string(data)
}

// With arguments, it only writes those files.
func main() {
	for _, path := range os.Args[1:] {
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			log.Fatal(err)
		}
	}
	if len(os.Args) > 1 {
		return
	}
	fmt.Println("secret:", contents("/etc/secret/password"))
	fmt.Println("token:", contents("/var/run/secrets/kubernetes.io/serviceaccount/token")[:3])
	if err := os.WriteFile("result.txt", []byte("done"), 0o644); err != nil {
		log.Fatal(err)
	}
	fmt.Println("result:", contents("/data/result.txt"))
}
