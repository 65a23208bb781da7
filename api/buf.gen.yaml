version: v2
plugins:
  # The generator comes from the main module, so it matches the runtime library.
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: ..
    opt: module=github.com/polypod/polypod
  - local: protoc-gen-go-grpc
    out: ..
    opt: module=github.com/polypod/polypod
