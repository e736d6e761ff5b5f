// Renders a containerd template as k3s does: go run render_template.go BASE TEMPLATE [FOUND_ENGINE...]
package main

import (
	"os"
	"text/template"
)

type runtime struct{ RuntimeType, BinaryName string }

func main() {
	var node struct{ ExtraRuntimes map[string]runtime }
	node.ExtraRuntimes = map[string]runtime{}
	for _, engine := range os.Args[3:] {
		version := "v1"
		if engine == "spin" {
			version = "v2"
		}
		node.ExtraRuntimes[engine] = runtime{"io.containerd." + engine + "." + version, "/usr/bin/containerd-shim-" + engine + "-" + version}
	}
	page := template.Must(template.New("page").Parse(os.Args[2]))
	template.Must(page.New("base").Parse(os.Args[1]))
	if err := page.Execute(os.Stdout, node); err != nil {
		panic(err)
	}
}
