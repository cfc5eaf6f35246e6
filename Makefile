VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BRANCH := $(shell git branch --show-current 2>/dev/null | tr -cd '[:alnum:]/._-')

BINARY ?= bin/tony
# Property tests are seeded, so that a run can be repeated.
export RAPID_SEED ?= 1

.PHONY: build demo test test-quick lint cluster bench proto clean

# Static, so that the same file runs on any node.
build:
	CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs -ldflags '-s -w -X tony.Version=$(VERSION) -X tony.Branch=$(BRANCH)' -o '$(BINARY)' ./cmd/tony

demo: build
	bin/tony submit --local --workers 2 --src_dir examples/linear-regression -- python3 train.py

# Installing comes first, so that downloads do not count against the tests' time limit.
test:
	@.ci/install hadoop >/dev/null
	@.ci/install pytorch >/dev/null
	go test -count=1 -p 1 -timeout 20m ./...

# Everything that needs no Hadoop.
test-quick:
	go test -short ./...

lint:
	go vet ./...
	GOOS=darwin go build -o /dev/null ./cmd/tony
	PATH="$$(.ci/install linters)/bin:$$PATH" && \
		golangci-lint run && \
		shellcheck .ci/run .ci/install && \
		ruff check && ruff format --check && \
		for script in examples/*/*.py e2e/bench/*.py; do mypy "$$script" || exit; done

cluster: build
	@go build -o bin/cluster ./e2e/cluster
	@exec bin/cluster

bench:
	go run ./e2e/bench

proto:
	go build -o bin/protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
	"$$(.ci/install protoc)/bin/protoc" --plugin=bin/protoc-gen-go --go_out=. --go_opt=module=tony yarnrpc/internal/pb/*.proto

clean:
	rm -rf bin
