package conf

import (
	"fmt"
	"time"
)

func (j *Job) readTimeouts(v *values) {
	const heartbeatKey, allocationKey = "tony.task.heartbeat-interval-ms", "tony.container.allocation.timeout"
	j.Timeout = v.timeout("tony.application.timeout", time.Millisecond)
	j.MasterStartupTimeout = v.timeout("tony.am.startup-timeout", time.Millisecond)
	j.RegistrationTimeout = v.timeout("tony.container.registration.timeout", time.Millisecond)
	j.FirstContactTimeout = v.timeout("tony.task.executor.registry-timeout-sec", time.Second)
	j.ExecutionTimeout = v.timeout("tony.task.executor.execution-timeout-ms", time.Millisecond)
	j.StopGrace = v.duration("tony.task.stop-grace-period")
	j.ClientWait = v.timeout("tony.am.wait-client-signal-stop-timeout-sec", time.Second)
	j.ConnectRetries = v.integer("tony.application.num-client-rm-connect-retries", 0)

	if j.AllocationTimeout = v.timeout(allocationKey, time.Millisecond); j.AllocationTimeout > 0 && (j.FCFS || j.Framework == Standalone) {
		v.warn(allocationKey, "has no effect under FCFS or standalone; tony.application.timeout bounds such a job")
		j.AllocationTimeout = 0
	}
	if j.HeartbeatInterval = v.timeout(heartbeatKey, time.Millisecond); j.HeartbeatInterval < 10*time.Millisecond {
		v.reject(heartbeatKey, "write at least 10 milliseconds")
	}
	const hangKey = "tony.application.hang-timeout"
	if j.HangTimeout = v.duration(hangKey); j.HangTimeout > 0 && j.HangTimeout/2 < j.HeartbeatInterval {
		v.reject(hangKey, fmt.Sprintf("tasks report only every %s, so a busy job would pass for hung; write at least twice that, or lower %s", j.HeartbeatInterval, heartbeatKey))
	}
	missed := time.Duration(max(3, v.integer("tony.task.max-missed-heartbeats", 0)))
	j.HeartbeatDeadline = min(j.HeartbeatInterval, century/missed) * missed // or the product could overflow
}
