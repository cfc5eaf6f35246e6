package conf

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// staysInItsFolder reports whether a file's includes can reach only its neighbours.
func staysInItsFolder(data []byte) bool {
	outside := errors.New("outside")
	_, err := parseDocument(data, func(e *element) error {
		if strings.ContainsAny(e.attributes["href"], "/:") {
			return outside
		}
		return nil
	})
	return !errors.Is(err, outside)
}

func FuzzXML(f *testing.F) {
	const bare = "<property><name>b</name><value>${a}</value><final>true</final></property>"
	f.Add([]byte(document("a", "1", "b!", "${a}${env.NO_SUCH:-x}")), []byte(bare))
	f.Add([]byte(`<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE c [<!ENTITY e "caf`+"\xe9"+`">]><configuration xmlns:xi="x"><xi:include href="more.xml"/>`+
		`<xi:include href="no.xml"><xi:fallback><property name="c" value="&e;&#10;"/></xi:fallback></xi:include>`+
		`<property><name>d</name><value><![CDATA[<&]]></value></property></configuration>`), []byte(bare))
	f.Add([]byte("\xff\xfe"+strings.Join(strings.Split(`<configuration><include href="more.xml"/></configuration>`, ""), "\x00")+"\x00"), []byte(`<include href="more.xml"/>`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data, included []byte) {
		if !staysInItsFolder(data) || !staysInItsFolder(included) {
			return
		}
		if recorded, err := ParseRecorded(data, "final.xml"); err == nil {
			Outline(recorded)
		}
		write(t, dir, "more.xml", string(included))
		var first, second Config
		if err := first.AddFile(write(t, dir, "job.xml", string(data))); err != nil {
			if len(first.properties) > 0 || !strings.Contains(err.Error(), dir) {
				t.Fatalf("%v leaves %v", err, first.properties)
			}
			return
		}
		if err := second.addText(MarshalXML(first.Properties()), "copy"); err != nil {
			t.Fatal(err)
		}
		for name, p := range first.properties {
			if copied := second.properties[name]; copied.Value != p.Value || copied.Final != p.Final {
				t.Fatalf("%+v is read back as %+v", p, copied)
			}
			if value, err := first.Get(name); err == nil && (len(value) > maxConfigBytes || (value != p.Value && !strings.Contains(p.Value, "${"))) {
				t.Fatalf("%q expands to %.100q", p.Value, value)
			}
		}
	})
}

// spelt writes a constraint as a user would.
func spelt(p Placement) string {
	var words []string
	for _, part := range slices.Concat(p.All, p.Any) {
		words = append(words, spelt(part))
	}
	for _, tag := range p.Tags {
		words = append(words, tag.Namespace+"/"+tag.Name)
	}
	switch {
	case p.All != nil:
		return "and(" + strings.Join(words, ":") + ")"
	case p.Any != nil:
		return "or(" + strings.Join(words, ":") + ")"
	case p.Tags != nil:
		return fmt.Sprintf("cardinality , %s,%s,%d,%d", p.Scope, strings.Join(words, ","), p.Min, p.Max)
	case p.Negated:
		return p.Attribute + "!=" + strings.Join(p.Values, ",")
	}
	return p.Attribute + "=" + strings.Join(p.Values, ",")
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{
		"1.5 GiB", "0x10", "1h 30m", "41000-41099, 42000", "and(notin,node,all/a:or(os!=x,y:cardinality,rack,b,0,2))", "hdfs://nn/a.zip::b#archive",
		"A=0,1,HF_TOKEN=abcdefg", "alice,bob research", "GMT+5:30", "${key}${env.A:-${user.dir}}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		holding := func(key, value string) *values {
			return &values{config: &Config{properties: map[string]Property{key: {Name: key, Value: value}}}}
		}
		if mb, err := parseMemory(text); err == nil {
			if again, _ := parseMemory(FormatMemory(mb)); mb < 1 || again != mb {
				t.Errorf("%d MiB is written as %s", mb, FormatMemory(mb))
			}
		}
		if v := holding("key", text); min(v.timeout("key", time.Second), v.longTime("key", time.Second)) < 0 || (v.duration("key") < 0 && v.err == nil) {
			t.Error("a time is negative")
		}
		v := holding("tony.port-range", text)
		if ports := readNetwork(v).Ports; v.err == nil {
			if ports.Count() == 1 || ports.Count() > 65535 || !slices.Equal(readNetwork(holding("tony.port-range", ports.String())).Ports, ports) {
				t.Errorf("the ports are %v, and count as %d", ports, ports.Count())
			}
		}
		if p, err := parsePlacement(text, 0); err == nil {
			if again, err := parsePlacement(spelt(p), 0); !reflect.DeepEqual(again, p) {
				t.Errorf("%s is read back as %+v, %v", spelt(p), again, err)
			}
		}
		if r, err := parseResource(text, false); err == nil && !r.IsRemote() && (!filepath.IsLocal(r.Name) || strings.Contains(r.Name, "/")) {
			t.Errorf("the name is %q", r.Name)
		}
		if acl := parseHadoopACL(text); acl.Everyone != (strings.TrimSpace(text) == "*") {
			t.Errorf("it admits %+v", acl)
		}
		if zone, err := parseZone(text); err == nil {
			if _, offset := time.Unix(1<<30, 0).In(zone).Zone(); max(offset, -offset) >= 24*60*60 {
				t.Errorf("the zone is %d s from UTC", offset)
			}
		}
		for _, pair := range splitVariables("A="+text, nextInList) {
			if !strings.Contains(pair, "=") {
				t.Errorf("%q is no variable", pair)
			}
		}
		if words, _ := maskWords([]string{"HF_TOKEN=x" + text, "--password", "x" + text}); words[0] != "HF_TOKEN="+masked || words[2] != masked {
			t.Errorf("%q shows a secret", words)
		}
	})
}

// settings reads lines of KEY=VALUE. A key that is a number picks one of tony's, which a fuzzer could never spell.
func settings(text string) (properties []Property) {
	var known []Key
	for _, section := range sections() {
		known = append(known, section.Keys...)
	}
	for line := range strings.SplitSeq(text, "\n") {
		name, value, _ := strings.Cut(line, "=")
		if n, err := strconv.ParseUint(name, 10, 16); err == nil {
			name = strings.NewReplacer("ROLE", "worker", "GROUP", "g", "RESOURCE", "memory").Replace(known[int(n)%len(known)].Name)
		}
		properties = append(properties, Property{Name: name, Value: value, Source: "--conf"})
	}
	return properties
}

func FuzzJob(f *testing.F) {
	f.Add("tony.worker.instances=2\ntony.worker.gpus=1\ntony.application.framework=pytorch\ntony.worker.processes=gpus\ntony.worker.min-instances=1", uint8(9), "1")
	f.Add("tony.worker.instances=1\ntony.worker.gpus=2\ntony.eval.instances=1\ntony.eval.colocate-with=worker\ntony.eval.gpu-share=0.25", uint8(40), "true")
	f.Add("tony.ps.instances=1\ntony.worker.instances=3\ntony.application.group.g=ps\ntony.application.dependency.worker.timeout.after.g=5\n17=", uint8(80), "90s")
	f.Add("tony.worker.instances=1\ntony.worker.input=hive://db.t\ntony.containers.resources=a.zip#archive\ntony.task.max-total-memory=8g\ntony.worker.yarn-resource.x=1", uint8(3), "NaN")
	f.Setenv("TONY_CONF_DIR", f.TempDir())
	f.Fuzz(func(t *testing.T, lines string, key uint8, value string) {
		if lines += fmt.Sprintf("\n%d=%s", key, value); !utf8.ValidString(lines) {
			return // JSON cannot carry it
		}
		job, err := Load(nil, Request{SkipJobFile: true, Executes: "train", Settings: settings(lines)})
		if err != nil {
			return
		}
		if len(job.Roles) == 0 || job.HeartbeatInterval <= 0 || job.HeartbeatDeadline < job.HeartbeatInterval || job.Master.MemoryMB < 1 {
			t.Fatalf("no master could run %+v", job)
		}
		for _, role := range job.Roles {
			if role.Instances < 1 || role.MinInstances > role.Instances || role.Processes < 1 || role.Size.GPUs < 0 || role.GPUShare < 0 || role.GPUShare > 1 {
				t.Fatalf("no master could run %+v", role)
			}
		}
		var received Job
		plan, err := json.Marshal(job)
		if err = errors.Join(err, json.Unmarshal(plan, &received)); err != nil || received.TaskCount() != job.TaskCount() {
			t.Fatalf("the master would not get %+v: %v", job, err)
		}
		if _, err := ParseRecorded(job.FinalXML(), "final.xml"); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzClusterSettings(f *testing.F) {
	f.Add("fs.defaultFS=hdfs://ns\ndfs.ha.namenodes.ns=a,b\ndfs.namenode.rpc-address.ns.a=[::1]\nyarn.resourcemanager.ha.enabled=true\nyarn.resourcemanager.ha.rm-ids=1\n" +
		"yarn.resourcemanager.hostname.1=rm\nyarn.log-aggregation-enable=true\nyarn.resourcemanager.connect.retry-interval.ms=5\nyarn.scheduler.minimum-allocation-mb=512")
	f.Add("fs.defaultFS=viewfs://t\nfs.viewfs.mounttable.t.link./a=hdfs://nn/a\nhadoop.security.authentication=kerberos\nhadoop.rpc.protection=privacy\n" +
		"fs.gs.auth.type=UNAUTHENTICATED\nhive.metastore.uris=thrift://a:1,thrift://b\nhive.metastore.client.socket.timeout=10min")
	f.Add("tony.http.port=80\ntony.portal.url=https://a/b/\ntony.portal.authentication=proxy\ntony.portal.proxy.addresses=10.0.0.0/8,::1\ntony.history.retention-sec=5\n101=0")
	dir := f.TempDir()
	f.Setenv("TONY_CONF_DIR", dir)
	f.Setenv("HIVE_CONF_DIR", dir)
	f.Fuzz(func(t *testing.T, lines string) {
		for _, name := range []string{"core-site.xml", "hive-site.xml", siteFile} {
			write(t, dir, name, string(MarshalXML(settings(lines))))
		}
		if p, err := LoadPortal(PortalRequest{}); err == nil && (min(p.ScanInterval, p.MoverInterval, p.PurgeInterval) <= 0 || p.Retention < 0 || p.Plain+p.TLS == "") {
			t.Errorf("no portal could run with %+v", p)
		}
		h, err := LoadHadoop(dir)
		if err != nil {
			return
		}
		if _, err := json.Marshal(h); err != nil || len(h.ResourceManagers) == 0 || h.GrainMB < 1 || h.MasterExpiry <= 0 {
			t.Errorf("no client could use %+v: %v", h, err)
		}
		if hive, err := LoadHive(h, Request{SkipJobFile: true}); err == nil && (hive.Timeout <= 0 || hive.Batch < 1) {
			t.Errorf("no client could use %+v", hive)
		}
	})
}
