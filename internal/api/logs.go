package api

// The files in a container's log folder. TonY gave them the same names.
const (
	StdoutLog   = "execution.out"
	StderrLog   = "execution.err"
	ExecutorLog = "stderr"
	MasterLog   = "amstderr.log"
)

// LogName returns the file that holds a stream.
func (s Stream) LogName() string { return [...]string{Stdout: StdoutLog, Stderr: StderrLog}[s] }
