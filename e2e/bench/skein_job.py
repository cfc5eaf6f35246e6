"""Run a shell script in containers with skein, and wait for the application's end.

Usage: skein_job.py WORKERS MEMORY_MB SCRIPT ENVIRONMENT, where the last is an archive or empty.
"""

import sys
import time

import skein

ENDED = ("FINISHED", "FAILED", "KILLED")


def main(instances: int, memory: int, script: str, environment: str) -> int:
    workers = skein.Service(
        instances=instances,
        resources=skein.Resources(memory=memory, vcores=1),
        script=script,
        files={"venv": environment} if environment else {},
    )
    master = skein.Master(resources=skein.Resources(memory=2048, vcores=1))
    with skein.Client() as client:
        application = client.submit(skein.ApplicationSpec(services={"worker": workers}, master=master))
        while (report := client.application_report(application)).state not in ENDED:
            time.sleep(0.02)
    if report.final_status != "SUCCEEDED":
        print(report.diagnostics, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4]))
