module github.com/polypod/polypod/tools/proto

go 1.26.0

tool google.golang.org/grpc/cmd/protoc-gen-go-grpc

require google.golang.org/grpc/cmd/protoc-gen-go-grpc v1.6.2 // indirect

require google.golang.org/protobuf v1.36.12 // indirect
