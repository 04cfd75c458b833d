"""A stack whose builders are an Auto Scaling group that the controller sizes."""

from aws_cdk import App, CfnOutput, Stack
from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam

from phasegate.cdk import PhaseGate

app = App()
stack = Stack(app, app.node.get_context("stack"))
gate = PhaseGate(stack, "Gate", config=app.node.get_context("config"))
vpc = ec2.Vpc.from_vpc_attributes(
    stack, "Vpc", vpc_id="vpc-1", availability_zones=["us-east-1a"], private_subnet_ids=["subnet-1"]
)
template = ec2.LaunchTemplate(
    stack,
    "Builder",
    instance_type=ec2.InstanceType("c5.large"),
    machine_image=ec2.MachineImage.generic_linux({"us-east-1": "ami-12345678", "us-east-2": "ami-12345678"}),
    role=iam.Role(stack, "BuilderRole", assumed_by=iam.ServicePrincipal("ec2.amazonaws.com")),
    user_data=ec2.UserData.for_linux(),
)
group = autoscaling.AutoScalingGroup(
    stack, "Builders", vpc=vpc, launch_template=template, min_capacity=0, max_capacity=2
)
gate.add_builder(group, pool="elastic", scale=True)
CfnOutput(stack, "PhaseGateGroup", value=group.auto_scaling_group_name)
app.synth()
