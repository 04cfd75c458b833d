"""Starts and ends local agents as the local cloud's Auto Scaling group gains and loses instances."""

import threading
from pathlib import Path

from phasegate.local.builder import LocalBuilder
from tests.e2e.harness import Cloud

PIPELINE = """
pipelines:
  job:
    pool: elastic
    networkHealthCheck: false
    params: {RUN: "true"}
    phases: [{name: work, run: eval "$RUN"}]
"""


class Elastic:
    def __init__(self, base, folder):
        self.cloud, self.builders, self.most = Cloud(base.folder, "Elastic"), {}, 0
        self._folder, self._over = folder, threading.Event()
        (folder / "elastic.yaml").write_text(PIPELINE)
        base.local.deploy(folder / "elastic.yaml", "Elastic", Path(__file__).with_name("scaled_app.py"))
        self._scaling, self._cloudwatch = self.cloud.client("autoscaling"), self.cloud.client("cloudwatch")
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()

    def group(self):
        found = self._scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[self.cloud.outputs["Group"]])
        return found["AutoScalingGroups"][0]

    def close(self):
        self._over.set()
        self._thread.join()
        for builder in self.builders.values():
            builder.close()

    def _follow(self):
        while not self._over.wait(0.3):
            members = {member["InstanceId"] for member in self.group()["Instances"]}
            self.most = max(self.most, len(members))
            for name in self.builders.keys() - members:
                self.builders.pop(name).close()
            for name in members - self.builders.keys():
                builder = LocalBuilder(
                    name, self._folder / name, self.cloud.env("test"), self._cloudwatch, ["--pool", "elastic"]
                )
                builder.imds.values["meta-data/autoscaling/target-lifecycle-state"] = "InService"
                builder.start(wait=False)
                self.builders[name] = builder
