module github.com/kedge-acdp/kedge/interop

go 1.26.0

require github.com/kedge-acdp/kedge v0.0.0

require (
	github.com/go-json-experiment/json v1.27.2
	github.com/gowebpki/jcs v1.0.2
)

replace github.com/kedge-acdp/kedge => ../
