package conf

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

func numbered(n int, format string) (items []string) {
	for i := range n {
		items = append(items, fmt.Sprintf(format, i))
	}
	return items
}

func fromText(text string) Request {
	r := request()
	r.ConfFile, r.ConfText = "hdfs:///job.xml", []byte("<configuration>"+text+"</configuration>")
	return r
}

func TestAJobIsTakenAtEachLimitAndRefusedPastIt(t *testing.T) {
	usual, err := Layer(nil, request())
	if err != nil {
		t.Fatal(err)
	}
	filler := func(n int) string { return strings.Repeat("x", n) }
	properties := func(items ...string) Request {
		r := request()
		for _, item := range items {
			name, value, _ := strings.Cut(item, "=")
			r.Properties = append(r.Properties, Property{Name: name, Value: value, Source: "job.xml"})
		}
		return r
	}
	for name, c := range map[string]struct {
		limit int
		with  func(n int) Request
		says  string
	}{
		"tasks":          {maxTasks, func(n int) Request { return request("ps.instances=" + strconv.Itoa(n-1)) }, "has 100001 tasks, and the limit is 100000; lower"},
		"roles":          {maxRoles, func(n int) Request { return request(numbered(n-1, "r%d.instances=1")...) }, "has 101 roles, and the limit is 100; merge"},
		"processes":      {maxProcesses, func(n int) Request { return request("worker.processes=" + strconv.Itoa(n)) }, "from 1 to 256"},
		"declared roles": {maxDeclaredRoles, func(n int) Request { return request(numbered(n-1, "r%d.instances=0")...) }, "to 201 roles, and the limit is 200"},
		"files": {MaxFiles, func(n int) Request {
			return request("worker.resources=" + strings.Join(numbered(n, "f%d"), ","))
		}, "tony.worker.resources lists 10001 files, and a container gets at most 10000; pack"},
		"class path": {MaxFiles, func(n int) Request {
			r := request()
			r.HDFSClasspath = strings.Join(numbered(n, "f%d"), ",")
			return r
		}, "--hdfs_classpath lists 10001 files"},
		"keys":              {maxKeys, func(n int) Request { return properties(numbered(n-len(usual.properties), "k%d=v")...) }, "set 20001 keys, and the limit is 20000"},
		"a file's keys":     {maxKeys, func(n int) Request { return fromText(strings.Repeat(`<property name="k" value="v"/>`, n)) }, "job.xml: a configuration file and its includes may hold at most 20000 properties"},
		"a file's elements": {maxElements, func(n int) Request { return fromText(strings.Repeat("<a/>", n-1)) }, "and 200000 elements"},
		"a file's bytes":    {MaxXMLBytes, func(n int) Request { return fromText(filler(n - len(fromText("").ConfText))) }, "at most 16 MiB; ship"},
		"nesting":           {maxNesting, func(n int) Request { return fromText(strings.Repeat("<a>", n-1) + strings.Repeat("</a>", n-1)) }, "more than 32 deep; look"},
		"a variable":        {maxArgument, func(n int) Request { return request("execution.envs=A=" + filler(n-2)) }, "the variable A holds 131072 bytes"},
		"a command":         {maxArgument, func(n int) Request { return request("worker.command=" + filler(n)) }, "the command of worker has a part of 131072 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			load(t, c.with(c.limit))
			_, err := Load(nil, c.with(c.limit+1))
			if wantError(t, err, c.says); err != nil && len(err.Error()) > 300 {
				t.Errorf("the error takes %d bytes", len(err.Error()))
			}
		})
	}
}

// Whole jobs of these sizes would take seconds to load.
func TestSizesAreTakenAtTheirLimitsAndRefusedPastThem(t *testing.T) {
	filler := strings.Repeat("x", maxConfigBytes)
	holding := func(n int) *Config {
		return &Config{properties: map[string]Property{"k": {Name: "k", Value: filler[:n], Source: "job.xml"}}}
	}
	for says, c := range map[string]struct {
		limit int
		check func(n int) error
	}{
		"limit is 32 MiB; the largest value is k (from job.xml)": {maxConfigBytes, func(n int) error { return holding(n - 1).checkSize() }},
		"with ${k} expanded, the value passes the limit of 32 MiB": {maxConfigBytes, func(n int) error {
			_, err := holding(n-1).expand("${k}x", false)
			return err
		}},
		"hold 6291457 bytes, and Linux allows at most 6 MiB": {maxArgumentBytes, func(n int) error {
			job := Job{Roles: []Role{{}}}
			for ; n > 0; n -= maxArgument {
				job.ShellEnv = append(job.ShellEnv, filler[:min(n, maxArgument)])
			}
			return job.checkArguments()
		}},
	} {
		same(t, c.check(c.limit), nil)
		wantError(t, c.check(c.limit+1), says)
	}
}

// absurdities are far past a limit, each with a part of its error.
func absurdities(t testing.TB) map[string]Request {
	huge := request()
	huge.ConfFile = t.TempDir() + "/huge.xml"
	if err := os.WriteFile(huge.ConfFile, nil, 0o600); err != nil || os.Truncate(huge.ConfFile, 1<<30) != nil {
		t.Fatal("cannot make a sparse file", err)
	}
	return map[string]Request{
		"2000000000 tasks":    request("worker.instances=2000000000"),
		"keys, and the limit": request(numbered(100_000, "r%d.instances=1")...),
		"to 15001 roles":      request(numbered(15_000, "r%d.instances=1")...),
		"20000 properties":    fromText(strings.Join(numbered(100_000, "<property><name>tony.r%d.instances</name><value>1</value></property>"), "")),
		"at most 16 MiB":      huge,
		"lists 300000 files":  request("containers.resources=" + strings.Join(numbered(300_000, "f%d"), ",")),
	}
}

func TestAbsurdJobsAreRefused(t *testing.T) {
	for says, r := range absurdities(t) {
		_, err := Load(nil, r)
		wantError(t, err, says)
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, r := range absurdities(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = Load(nil, r)
			}
		})
	}
}
