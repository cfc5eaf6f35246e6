# A source archive carries its own version and commit, and may lie inside another repository.
GIT := test -e .git && git
VERSION := $(shell $(GIT) describe --tags --always --dirty --abbrev=12 2>/dev/null || echo dev)
STAMP := $(shell $(GIT) log -1 --no-show-signature --format='%H %ct' 2>/dev/null)
BRANCH := $(shell $(GIT) branch --show-current 2>/dev/null | tr -cd '[:alnum:]/._-')

BINARY ?= bin/tony
TAGS := urfave_cli_no_docs
# Recipes read these from the environment, so that a path may hold blanks and quotes.
export PREFIX ?= /usr/local
export DESTDIR ?=
export DIST ?= dist
# Property tests are seeded, so that a run can be repeated.
export RAPID_SEED ?= 1

.PHONY: build dist install uninstall check-prefix demo test-tools test test-race soak sample test-quick test-clusters test-frameworks test-integrations test-faults test-gpus test-scale test-device simulate chaos fuzz vulncheck lint cluster bench bench-gpus bench-recovery bench-staging bench-portal bench-logs bench-hive docs proto clean

# Static, so that the same file runs on any node.
build:
	CGO_ENABLED=0 go build -trimpath -tags '$(TAGS)' -ldflags '-s -w -X tony.Version=$(VERSION) -X tony.Branch=$(BRANCH) -X "tony.stamp=$(STAMP)"' -o '$(BINARY)' ./cmd/tony

PACK = GOOS= GOARCH= go run ./internal/dist -version '$(VERSION)' -stamp '$(STAMP)' -tags '$(TAGS)'

# PLATFORMS narrows the list, as in PLATFORMS='linux/amd64 darwin/arm64'.
dist:
	$(PACK) -platforms '$(PLATFORMS)' -out "$$DIST"

install: check-prefix
	$(PACK) -install "$$DESTDIR$$PREFIX"

uninstall: check-prefix
	for path in bin/tony libexec/tony share/tony share/bash-completion/completions/tony share/zsh/site-functions/_tony \
		share/fish/vendor_completions.d/tony.fish; do rm -rf "$$DESTDIR$$PREFIX/$$path" || exit; done

check-prefix:
	@case "$$PREFIX" in /*) ;; *) echo "PREFIX is '$$PREFIX'; give an absolute path, such as \$$HOME/.local" >&2; exit 1;; esac

demo: build
	bin/tony submit --local --workers 2 --src_dir examples/linear-regression -- python3 train.py

# Installing comes first, so that downloads do not count against the tests' time limit.
test-tools:
	@for tool in hadoop kerberos curl pytorch jupyter py-spy chromium; do .ci/install $$tool >/dev/null || exit; done

test: test-tools
	go test -count=1 -p 1 -timeout 20m ./...

# Every client, master and executor writes its reports to bin/races, since a container's stderr is deleted unread.
# The binary is static, as nodes require. It is too slow to forward a flood of output in time, and too large for YARN's memory checks.
TOO_HEAVY_FOR_RACE = TestAllOutputArrivesInOrder|TestScripts/outcomes|TestYARNsMemoryKillsAreExplained
test-race: test-tools
	rm -rf bin/races && mkdir -p bin/races
	CGO_ENABLED=1 go build -race -trimpath -tags '$(TAGS) netgo osusergo' -ldflags '-s -w -linkmode external -extldflags -static' -o bin/race/tony ./cmd/tony
	GORACE="log_path='$(CURDIR)/bin/races/report' atexit_sleep_ms=0" CGO_ENABLED=1 \
		go test -race -trimpath -count=1 -timeout 60m -run 'Test.*$(ONLY)' -skip '$(TOO_HEAVY_FOR_RACE)' ./e2e -tony '$(CURDIR)/bin/race/tony'; \
		passed=$$?; ! grep -rh '' bin/races && exit $$passed

# This and sample use the cluster of `make cluster`.
FOR ?= 1h
soak:
	CGO_ENABLED=0 go build -trimpath -tags '$(TAGS)' -o bin/soak/tony ./cmd/tony
	go run ./e2e/soak -tony bin/soak/tony -for $(FOR) $(WITH)

sample:
	go test -count=1 -tags record -run TestRecord ./e2e/promises -release '$(RELEASE)'

# Everything that needs no Hadoop.
test-quick:
	go test -short ./...

# A cluster of its own for each release, scheduler, way to log in and failover.
test-clusters:
	@for tool in hadoop hadoop2.9 hadoop2.10 hadoop3.3 hadoop3.5 java8 kerberos; do .ci/install $$tool >/dev/null || exit; done
	go test -count=1 -v -tags clusters -timeout 60m -run 'TestClusters$(ONLY)' ./e2e

# The lab rewires only the namespace that TONY_LAB_NETWORK names.
ISOLATED = unshare --map-root-user --net --uts sh -ec 'ip link set lo up; hostname localhost; export TONY_LAB_NETWORK="$$(readlink /proc/self/ns/net)"; exec $(1)'

# Frameworks listen on every interface, and some look for a cloud, so they get a network of their own.
test-frameworks: build
	@for tool in hadoop pytorch tensorflow lightning huggingface jax xgboost ray mxnet horovod pex; do .ci/install $$tool >/dev/null || exit; done
	go test -c -tags frameworks -o bin/frameworks.test ./e2e
	cd e2e && $(call ISOLATED,../bin/frameworks.test -test.v -test.timeout 40m -test.run "TestFrameworks.*$(ONLY)")

# Release archives, Dataproc's init action, Azkaban, Hive and gs://, each with the real component.
# Older metastores listen on every interface, so Hive gets a network of its own.
INTEGRATIONS = ../bin/integrations.test -test.v -test.timeout 40m -test.run "TestIntegration.*$(ONLY)"
test-integrations: build
	@for tool in hadoop kerberos azkaban shells spark hive hive3.1 hive2.3 java8 fake-gcs gcs-connector; do .ci/install $$tool >/dev/null || exit; done
	go test -c -tags integrations -o bin/integrations.test ./e2e
	cd e2e && $(call ISOLATED,$(INTEGRATIONS) -test.skip "TestIntegration[^H]"); hive=$$?; $(INTEGRATIONS) -test.skip TestIntegrationHive && exit $$hive

# Daemons killed, nodes lost or cut off, and preemption, each on a cluster of its own.
test-faults: build
	@for tool in hadoop kerberos pytorch; do .ci/install $$tool >/dev/null || exit; done
	go test -c -tags faults -o bin/faults.test ./e2e
	cd e2e && $(call ISOLATED,../bin/faults.test -test.v -test.timeout 60m -test.run "TestFaults.*$(ONLY)")

# Gangs, placement, sharing, borrowing and quotas, on clusters that are set up for them.
test-gpus:
	@for tool in hadoop hadoop2.10 java8 kerberos; do .ci/install $$tool >/dev/null || exit; done
	go test -count=1 -v -tags gpus -timeout 40m -run 'TestGPUs.*$(ONLY)' ./e2e

# The master with 10,000 tasks, and hundreds of real containers.
test-scale:
	@.ci/install hadoop >/dev/null
	go test -count=1 -v -p 1 -tags scale -timeout 40m -run 'TestScale.*$(ONLY)' ./e2e/...

# Real CUDA builds of PyTorch, JAX and CuPy, from the python3 on the PATH, on this machine's first GPU.
test-device:
	go test -count=1 -v -tags device -timeout 20m -run 'TestDevice.*$(ONLY)' -bench Device ./e2e

# The master's decisions at full depth, and then with one rule at a time broken on purpose.
simulate:
	go test -count=1 -timeout 60m ./appmaster/core -thorough
	go test -count=1 -v -tags faults -run BrokenRules ./appmaster/core

# A PyTorch job through seeded faults. Without SEED it draws one, and prints it.
FAULTS ?= 50
chaos:
	@for tool in hadoop pytorch; do .ci/install $$tool >/dev/null || exit; done
	go build -o bin/chaos ./e2e/chaos
	$(call ISOLATED,bin/chaos -seed $(or $(SEED),0) -faults $(FAULTS) -only "$(ONLY)" $(WITH))

# The cap is on each process's address space, of which Go itself reserves about half.
FUZZTIME ?= 30s
FUZZMEMORY ?= 3221225472
fuzz:
	@grep -rEo --include='*_test.go' '^func Fuzz\w*$(ONLY)\w*' . | sed 's|/[^/]*:func | |' | sort | while read -r package target; do \
		echo "$$package $$target"; \
		go test -exec 'prlimit --as=$(FUZZMEMORY)' -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $(WITH) $$package </dev/null || exit; \
	done

vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 -tags '$(TAGS)' $(WITH) ./...

# A shared cache would replay another checkout's findings, without the comments there that waive them.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint:
	go vet -tags frameworks,clusters,integrations,faults,gpus,scale,device,record ./...
	GOOS=darwin go build -o /dev/null ./cmd/tony
	PATH="$$(.ci/install linters)/bin:$$PATH" && \
		golangci-lint run && \
		shellcheck --shell bash cmd/tony/completion/tony.bash && \
		shellcheck .ci/run .ci/install deploy/dataproc/*.sh e2e/testdata/dataproc/*.sh internal/framework/ray.sh internal/nvidia/nvidiatest/nvidia-smi.sh && \
		ruff check && ruff format --check && \
		for script in examples/*/*.py deploy/dataproc/*.py deploy/azkaban/sample/src/*.py e2e/bench/*.py internal/framework/*.py; do mypy "$$script" || exit; done

cluster: build
	@go build -o bin/cluster ./e2e/cluster
	@exec bin/cluster $(WITH)

bench:
	go run ./e2e/bench -only '$(ONLY)' $(WITH)

bench-gpus:
	go run ./e2e/bench -gpus

bench-recovery:
	go run ./e2e/bench -recovery

bench-staging:
	go run ./e2e/bench -staging

bench-logs:
	go run ./e2e/bench -logs

bench-hive:
	go run ./e2e/bench -hive -rounds 3 $(WITH)

bench-portal:
	go run ./e2e/bench/portal

docs:
	go test ./cmd/tony -update
	go test ./e2e/promises -update

proto:
	go build -o bin/protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
	"$$(.ci/install protoc)/bin/protoc" --plugin=bin/protoc-gen-go --go_out=. --go_opt=module=tony internal/pb/*.proto

clean:
	rm -rf bin dist
