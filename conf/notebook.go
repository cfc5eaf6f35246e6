package conf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// NotebookResults is a notebook's $TONY_OUTPUT_DIR, where JupyterLab can show it.
const NotebookResults = "saved"

// Notebook makes a job one container that serves pages on $TB_PORT.
type Notebook struct {
	// BaseURL is the path under which JupyterLab serves, if not /.
	BaseURL string
}

// Path returns BaseURL with a slash at each end.
func (n Notebook) Path() string {
	return strings.TrimSuffix("/"+strings.Trim(n.BaseURL, "/"), "/") + "/"
}

// command has JupyterLab listen on loopback, where only the tunnel reaches it. Its check of the Host
// header guards servers without a token, and would refuse JupyterHub's proxy. Its usual log
// would bury the tunnel's address under one that does not work. Kernels start in the notebook's
// folder, and find the sources through PYTHONPATH.
func (n Notebook) command(python string) Command {
	return Command{Words: []string{"bash", "-c", `PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} exec ` + python + ` -m jupyterlab --log-level=WARN --no-browser --allow-root --ip=127.0.0.1 --port="$TB_PORT"` +
		` --ServerApp.port_retries=0 --ServerApp.allow_remote_access=True --FileContentsManager.preferred_dir=` + NotebookResults +
		` --ServerApp.base_url=` + Quote(n.Path())}}
}

// implyNotebook runs before any key is read. A job file that serves training may lie in the
// current folder, so its roles are set aside and not refused.
func implyNotebook(v *values) {
	const source, timeoutKey = "tony notebook", "tony.application.timeout"
	var dropped []string
	for _, role := range declaredRoles(v) {
		if key := "tony." + role + ".instances"; v.integer(key, 0) > 0 {
			dropped = append(dropped, role)
		}
		for _, p := range v.config.Properties() {
			if strings.HasPrefix(p.Name, "tony."+role+".") {
				delete(v.config.properties, p.Name)
			}
		}
	}
	if len(dropped) > 0 {
		v.warnings = append(v.warnings, fmt.Sprintf("a notebook is one container, so the job's roles (%s) are left out", strings.Join(dropped, ", ")))
	}
	for key, value := range map[string]string{timeoutKey: "24h", "tony.application.name": "notebook"} {
		if !v.config.isSet(key) {
			v.config.Set(Property{Name: key, Value: value, Source: source})
		}
	}
}

// makeNotebook runs JupyterLab unless the user gave a command. One from a job file is for training.
func (j *Job) makeNotebook(v *values, r Request, role *Role) {
	if len(r.Command) == 0 && cmp.Or(r.Executes, v.shellText("tony.am.command")) == "" {
		role.Command, j.Jupyter = r.Notebook.command(j.Python), r.Notebook
	}
	j.ShellEnv = append([]string{"TONY_OUTPUT_DIR=" + NotebookResults}, j.ShellEnv...)
	const hangKey = "tony.application.hang-timeout"
	if j.HangTimeout > 0 && !slices.ContainsFunc(r.Settings, func(p Property) bool { return strings.TrimSpace(p.Name) == hangKey }) {
		if j.HangTimeout = 0; !v.config.isFromSite(hangKey) {
			v.warn(hangKey, "has no effect on a notebook, which is quiet while you work in it")
		}
	}
	if j.NoForward {
		v.reject(forwardKey, "a notebook is reached through tony forward, so it cannot run with that off")
	}
}
