"""Run a shell script in two containers with skein, and wait for the application's end."""

import sys
import time

import skein


def main(script: str) -> None:
    workers = skein.Service(instances=2, resources=skein.Resources(memory=2048, vcores=1), script=script)
    master = skein.Master(resources=skein.Resources(memory=2048, vcores=1))
    with skein.Client() as client:
        application = client.submit(skein.ApplicationSpec(services={"worker": workers}, master=master))
        while client.application_report(application).state not in ("FINISHED", "FAILED", "KILLED"):
            time.sleep(0.02)


if __name__ == "__main__":
    main(sys.argv[1])
