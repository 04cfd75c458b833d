"""A nightly gated build on a spot Auto Scaling group that is empty while there is nothing to do."""

from pathlib import Path

from aws_cdk import App, Stack
from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns_subscriptions as subscriptions

from phasegate.cdk import PhaseGate

app = App()
stack = Stack(app, "PhaseGate")
gate = PhaseGate(stack, "Gate", config=Path(__file__).with_name("phasegate.yaml"))

# Builders only call out, so public subnets with no inbound rule do, and cost no NAT gateway.
subnets = [ec2.SubnetConfiguration(name="builders", subnet_type=ec2.SubnetType.PUBLIC)]
vpc = ec2.Vpc(stack, "Vpc", max_azs=2, nat_gateways=0, subnet_configuration=subnets)

template = ec2.LaunchTemplate(
    stack,
    "Builder",
    machine_image=ec2.MachineImage.latest_amazon_linux2023(),
    role=iam.Role(stack, "BuilderRole", assumed_by=iam.ServicePrincipal("ec2.amazonaws.com")),
    security_group=ec2.SecurityGroup(stack, "NoInbound", vpc=vpc),
    user_data=ec2.UserData.for_linux(),
    require_imdsv2=True,
    block_devices=[ec2.BlockDevice(device_name="/dev/xvda", volume=ec2.BlockDeviceVolume.ebs(100, encrypted=True))],
)
group = autoscaling.AutoScalingGroup(
    stack,
    "Builders",
    vpc=vpc,
    min_capacity=0,
    max_capacity=4,
    capacity_rebalance=True,
    mixed_instances_policy=autoscaling.MixedInstancesPolicy(
        launch_template=template,
        launch_template_overrides=[
            autoscaling.LaunchTemplateOverrides(instance_type=ec2.InstanceType(name))
            for name in ("c5.xlarge", "c6i.xlarge", "m5.xlarge")
        ],
        instances_distribution=autoscaling.InstancesDistribution(
            on_demand_percentage_above_base_capacity=0,
            spot_allocation_strategy=autoscaling.SpotAllocationStrategy.PRICE_CAPACITY_OPTIMIZED,
        ),
    ),
)
group.add_user_data("for try in 1 2 3 4 5; do dnf install -y git make gcc && break; sleep 10; done")

# The controller launches builders for waiting runs and for fresh network credit, and ends those that idle.
gate.add_builder(group, pool="nightly", scale=True)

if email := app.node.try_get_context("email"):
    gate.topic.add_subscription(subscriptions.EmailSubscription(email))

app.synth()
