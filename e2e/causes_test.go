package e2e

import "testing"

func TestAMissingModuleIsNamedAndOneThatWasDoneWithoutIsNot(t *testing.T) {
	t.Parallel()
	const script = `import traceback
try:
    import an_optional_module
except ImportError:
    traceback.print_exc()
import a_needed_module`
	localUser(t).run(255, "submit", "--workers", "1", "--", "python3", "-c", script).
		says(`cause: +the command exited with code 1: Python has no module a_needed_module\n(?s:.*)try: +install it in an environment`)
}
