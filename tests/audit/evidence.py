"""Saves what the audit needs from the end-to-end tests' cloud, before that cloud is stopped."""

import json

ROLES = {
    "CheckRole": "check",
    "ControlRole": "control",
    "SweepRole": "sweep",
    "TriggerRole": "trigger",
    "MachineRole": "machine",
}
POLICIES = {f"{role.title()}PolicyArn": role for role in ("builder", "operator", "approver", "cleaner")}


def save_evidence(cloud, path):
    """Policies are the template's, with each reference resolved to the deployed resource."""
    template = json.loads((cloud.folder / "PhaseGate.out/PhaseGate.template.json").read_text())
    iam, stacks = cloud.client("iam"), cloud.client("cloudformation")
    resources = stacks.describe_stack_resources(StackName=cloud.stack)["StackResources"]
    policies = {}
    for resource in resources:
        for name, role in ROLES.items():
            if resource["ResourceType"] == "AWS::IAM::Role" and name in resource["LogicalResourceId"]:
                owner = {"RoleName": resource["PhysicalResourceId"]}
                documents = [
                    iam.get_role_policy(**owner, PolicyName=n) for n in iam.list_role_policies(**owner)["PolicyNames"]
                ]
                policies[role] = [s for document in documents for s in document["PolicyDocument"]["Statement"]]
    for output, role in POLICIES.items():
        version = iam.get_policy(PolicyArn=cloud.outputs[output])["Policy"]["DefaultVersionId"]
        policies[role] = iam.get_policy_version(PolicyArn=cloud.outputs[output], VersionId=version)["PolicyVersion"][
            "Document"
        ]["Statement"]
    lines = [line for name in ("control", "sweep") for line in cloud.lambda_log(name).splitlines() if '"_aws"' in line]
    emitted = {json.dumps(json.loads(line)["_aws"]["CloudWatchMetrics"][0]) for line in lines}
    evidence = {
        "policies": policies,
        "calls": [json.loads(line) for line in (cloud.folder / "calls.jsonl").read_text().splitlines()],
        "emitted": [json.loads(text) for text in emitted],
        "template": template,
        "userId": cloud.client("sts").get_caller_identity()["UserId"],
        "stackId": stacks.describe_stacks(StackName=cloud.stack)["Stacks"][0]["StackId"],
    }
    path.write_text(json.dumps(evidence))
