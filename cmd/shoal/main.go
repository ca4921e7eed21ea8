// Command shoal is cmd/node under the name that go install should give it.
package main

import "github.com/shoal/shoal/app"

func main() { app.Main() }
