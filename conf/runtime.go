package conf

import (
	"cmp"
	"fmt"
	"strings"

	"tony/internal/lazyregexp"
)

// Variables with this prefix are read by the NodeManager, so they belong in the launch context.
const runtimePrefix = "YARN_CONTAINER_RUNTIME_"

// Runtime holds the variables that choose and configure YARN's container runtime, such as Docker.
type Runtime map[string]string

// Docker reports whether the container runs in Docker.
func (r Runtime) Docker() bool { return strings.EqualFold(r[runtimePrefix+"TYPE"], "docker") }

var (
	// dockerImage and dockerMounts accept what Hadoop's DockerLinuxContainerRuntime does.
	dockerImage  = lazyregexp.New(`^(([a-zA-Z0-9.-]+(:\d+)?/)?[a-z0-9_./-]+(:[\w.-]+)?(@sha256:[a-z0-9]{12,64})?)?$`)
	dockerMounts = lazyregexp.New(`^([^:,]+:[^:,]+(:(r[ow]|(r[ow]\+)?r?(shared|slave|private)))?(,|$))*$`)
	liveInScript = lazyregexp.New("[\"$`\\\\\n]|\\{\\{|\\}\\}")
)

func readRuntime(v *values, role string, containerEnv []string) Runtime {
	const enabledKey, sharedKey, mountsKey = "tony.docker.enabled", "tony.docker.containers.image", "tony.docker.containers.mount"
	runtime := Runtime{}
	for _, pair := range containerEnv {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, runtimePrefix) {
			runtime[name] = value
		}
	}
	ownKey := "tony.docker." + role + ".image"
	image, mounts := cmp.Or(v.text(ownKey), v.text(sharedKey)), strings.Join(v.list(mountsKey), ",")
	switch {
	case !v.boolean(enabledKey):
	case image == "" && runtime.Docker():
	case image == "":
		v.warn(enabledKey, fmt.Sprintf("has no effect on %s, which has no image; set %s", role, sharedKey))
	case !dockerImage.MatchString(v.text(ownKey)):
		v.reject(ownKey, "write [REGISTRY/]NAME[:TAG], with the name in lower case")
	case !dockerImage.MatchString(image):
		v.reject(sharedKey, "write [REGISTRY/]NAME[:TAG], with the name in lower case")
	case !dockerMounts.MatchString(mounts):
		v.reject(mountsKey, "write SOURCE:TARGET:ro or SOURCE:TARGET:rw, separated by commas")
	default:
		runtime[runtimePrefix+"TYPE"], runtime[runtimePrefix+"DOCKER_IMAGE"] = "docker", image
		if mounts != "" {
			runtime[runtimePrefix+"DOCKER_MOUNTS"] = mounts
		}
	}
	for name, value := range runtime {
		if live := liveInScript.FindString(value); live != "" {
			v.fail(fmt.Errorf("%s has %q in its value, which the NodeManager does not expand but its launch script would; write the value out", name, live))
		}
	}
	if len(runtime) == 0 {
		return nil
	}
	return runtime
}
