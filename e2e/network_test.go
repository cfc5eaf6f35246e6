package e2e

import (
	"fmt"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
)

// These ports lie between the test cluster's and those that tasks take by default.
func TestOneRangeHoldsEveryPort(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		newUser     func(*testing.T) user
		first, need int
		host        string
	}{"local": {localUser, 19900, 4, "127.0.0.1"}, "yarn": {yarnUser, 19920, 5, `127.0.0.1[12]`}} {
		t.Run(name, func(t *testing.T) {
			occupy := func(port int) {
				listener, err := net.Listen("tcp", ":"+strconv.Itoa(port))
				check(t, err)
				t.Cleanup(func() { _ = listener.Close() })
			}
			submit := func(status, first, last int) *command {
				return c.newUser(t).run(status, "submit", "--workers", "1", "--framework", "horovod", "--conf", fmt.Sprintf("tony.port-range=%d-%d", first, last),
					"--executes", `echo "$AM_PORT $HOROVOD_GLOO_RENDEZVOUS_PORT $TB_PORT."`)
			}
			occupy(c.first + 1)
			allowed := fmt.Sprintf(`%d[02-%d]`, c.first/10, c.need)
			submit(0, c.first, c.first+c.need).prints(fmt.Sprintf(`\] %s %[1]s %[1]s\.`, allowed))

			// First there is none for the task, and then none for the master.
			exhausted := fmt.Sprintf("no port is free on %s among %d-%d\n +try: +widen tony.port-range", c.host, c.first+10, c.first+11)
			submit(255, c.first+10, c.first+11).says("worker:0 failed", exhausted)
			occupy(c.first + 12)
			occupy(c.first + 13)
			submit(255, c.first+12, c.first+13).says(fmt.Sprintf("master cannot listen: no port is free on %s among %d-", c.host, c.first+12))
		})
	}
}

// The nodes' own name resolves to 127.0.0.1, and their NodeManagers' do not.
func TestTasksAreReachedAtTheirNodeManagersHostUnlessAnInterfaceIsNamed(t *testing.T) {
	t.Parallel()
	u := yarnUser(t)
	submit := func(status int, patterns string) *command {
		return u.run(status, "submit", "--workers", "1", "--framework", "pytorch", "--conf", "tony.network-interface="+patterns, "--executes", "echo $AM_HOST $MASTER_ADDR $GLOO_SOCKET_IFNAME.")
	}
	submit(0, "").prints(`\] 127.0.0.1[12] 127.0.0.1[12] \.`)
	submit(0, "absent9,127.0.0.0/8").prints(`\] 127.0.0.1 127.0.0.1 lo\.`)
	submit(255, "absent9").says(`127.0.0.1[12] has no interface that matches absent9, only \[.*lo \(127.0.0.1\).*tony.network-interface`)
}

func TestAKerberosClientUsesAnUnsecuredClusterOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	keys := keytab.New()
	check(t, keys.AddEntry(superuser(t), "NOWHERE.TEST", "password", time.Now(), 1, 18))
	data, err := keys.Marshal()
	check(t, err)
	dir := writeFiles(t, "keytab", string(data), "krb5.conf", "[libdefaults]\ndns_lookup_kdc = false\n")
	u := yarnUser(t).with("KRB5_CONFIG="+dir+"/krb5.conf", "KRB5CCNAME="+dir+"/none", "KRB5_CLIENT_KTNAME="+dir+"/keytab")
	secure := []string{"hadoop.security.authentication", "kerberos", "yarn.resourcemanager.principal", "rm/_HOST@NOWHERE.TEST", "dfs.data.transfer.protection", "privacy"}
	u.with(changedConf(t, cluster(t), secure...)).refuses("it has security off.*ipc.client.fallback-to-simple-auth-allowed")
	job := u.with(changedConf(t, cluster(t), append(secure, "ipc.client.fallback-to-simple-auth-allowed", "true")...)).run(0, "submit", "--workers", "1", "--", "true")
	yarnUser(t).expect(job.id(), "SUCCEEDED: worker:0 SUCCEEDED")
}

func TestDoctorOnAnUnsecuredCluster(t *testing.T) {
	t.Parallel()
	u, home := newcomer(t)
	u.run(0, "doctor", "--json").prints(`"name": "history",\s+"result": "ok"`)
	if left := snapshot(t, home); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	u.run(0, "doctor", "--run", "--conf", "tony.worker.gpus=1").prints(`^ok +job +application_`)
	u.run(1, "doctor", "--queue", "absent", "--conf", "tony.history.location=/no/such/folder").
		prints(`^failed +queue .*no queue "absent".*\n.*\n.*\nfailed +history .*cannot write to .*/no/such/folder/intermediate`)
	u.with(confWith(t, "yarn.resourcemanager.address", deadAddress(t, false))).run(1, "doctor").prints(`^failed +ResourceManager .*refused.*\nok +HDFS .*\nskipped +queue`)
	u.with("HADOOP_CONF_DIR=/no/such/folder").run(1, "doctor").prints(`\Afailed +configuration .*not a folder`)
}
