"""The calls to Auto Scaling."""

from phasegate.aws.clients import client
from phasegate.fleet.model import BuilderRef


def set_protection(builder: BuilderRef, protected: bool) -> None:
    """Protects a builder from scale-in, or ends that. One that has left its group needs neither."""
    scaling, ids = client("autoscaling", builder.region, timeout=3, attempts=3), [builder.id]
    for member in scaling.describe_auto_scaling_instances(InstanceIds=ids)["AutoScalingInstances"]:
        if not member.get("LifecycleState", "").startswith(("Terminat", "Detach")):
            group = member["AutoScalingGroupName"]
            scaling.set_instance_protection(InstanceIds=ids, AutoScalingGroupName=group, ProtectedFromScaleIn=protected)
