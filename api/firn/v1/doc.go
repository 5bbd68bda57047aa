// Package firnv1 describes version 1 of the ID service: the code generated
// from the .proto files for gRPC, and an OpenAPI document for HTTP.
//
// Go programs usually want package client instead.
package firnv1

import _ "embed" // for the OpenAPI document

//go:generate sh -c "cd ../.. && buf generate"

//go:embed openapi.yaml
var openAPI string

// OpenAPI returns the description of the HTTP routes, in YAML.
func OpenAPI() string { return openAPI }
