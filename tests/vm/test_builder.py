"""The installed agent under real systemd: `make test-vm`."""

import ipaddress

import pytest

from tests.e2e.harness import unique, until
from tests.vm.guest import IMAGE, IMDS

pytestmark = pytest.mark.timeout(600)
IMPORT = f"podman import -q /srv/image.tar {IMAGE}"
LEAVE_FILES = 'mkdir data; echo mine > "data/$PHASEGATE_RUN_ID"; echo mine > "/tmp/$PHASEGATE_RUN_ID"'
REACH_IMDS = f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | busybox nc -w 3 {IMDS} 80 | grep HTTP/"
IN_A_CONTAINER = """
cat /etc/marker; echo "token $TOKEN"; echo "LENGTH=${#TOKEN}" >> "$PHASEGATE_OUTPUT"
wget -qO- --header "Authorization: $AWS_CONTAINER_AUTHORIZATION_TOKEN" "$AWS_CONTAINER_CREDENTIALS_FULL_URI"; echo
mkdir data reports; touch data/given reports/made; chown -R 1234:1234 data 2>/dev/null || true
"""


def start(guest, pipeline, **params):
    return guest.cloud.execute(pipeline, instanceId=guest.id, params=params)


def succeed(guest, pipeline, **params):
    run = start(guest, pipeline, **params).wait(300)
    assert run.status == "SUCCEEDED", (run, guest.cloud.phase_log(run.name))
    return run


def held(guest, pipeline, **params):
    """A run whose first phase is under way, and goes on until `/srv/RUN_ID` exists."""
    wait = 'echo waiting; until [ -e "/srv/$PHASEGATE_RUN_ID" ]; do sleep 1; done'
    run = start(guest, pipeline, **params | {"ONE": f"{params.get('ONE', ':')}; {wait}"})
    until(lambda: "waiting" in guest.cloud.phase_log(run.name) or run.describe()["status"] != "RUNNING", 180)
    assert run.describe()["status"] == "RUNNING", (run.wait(), guest.cloud.phase_log(run.name))
    return run


def agent_pid(guest):
    return guest.run("systemctl show -p MainPID --value phasegate-agent")


def count(guest, command):
    return int(guest.run(f"pgrep -cxf '{command}' || true"))


def reach(guest, pipeline):
    """The same phase on either kind of builder: what it can get at that isn't its own."""
    other = succeed(guest, "plain", ONE=LEAVE_FILES).name
    tries = {
        "workspace": "cat " + guest.run(f"find /var/lib/phasegate -path '*/data/{other}' | grep ."),
        "tmp": f"cat /tmp/{other}",
        "agent_file": "cat /var/lib/phasegate/work/agent.lock",
        "agent_process": f"cat /proc/{agent_pid(guest)}/cmdline",
        "dbus": "busctl list",
        "imds": REACH_IMDS,
    }
    script = "\n".join(
        f'if ({how}) >/dev/null; then echo {what}=yes >> "$PHASEGATE_OUTPUT"; fi' for what, how in tries.items()
    )
    return set(succeed(guest, pipeline, ONE=script).summary.get("outputs", ())), set(tries)


def check_a_container(guest, setup):
    """Returns whether it reached IMDS."""
    one = f'{IN_A_CONTAINER}if {REACH_IMDS}; then echo IMDS=yes >> "$PHASEGATE_OUTPUT"; fi'
    run = succeed(guest, "boxed", SETUP=setup, ONE=one, TWO="test -O data/given; test -O reports/made; rm -r data")
    log, outputs = guest.cloud.phase_log(run.name), run.summary["outputs"]
    assert "in-the-image" in log and "token ***" in log and outputs["LENGTH"] == "16"
    assert any('"SecretAccessKey": "***", "Token": "***"' in line for line in log)
    results = [entry["result"] for entry in guest.cloud.journal(run.name, "result") if entry["name"] == "one"]
    assert (results[0]["artifactCount"], results[0]["warnings"]) == (1, [])
    return "IMDS" in outputs


def check_that_a_container_ends(guest, setup):
    """After the agent and the supervisor were killed, and on a cancel, which first lets it clean up."""
    for kill in (True, False):
        one = "trap 'echo got-term; exit' TERM; setsid sleep 777 & echo waiting; sleep 777 & wait"
        run = held(guest, "boxed", SETUP=setup, ONE=one)
        until(lambda: count(guest, "sleep 777") == 2)
        assert "the-secret-token" not in guest.run("ps -eww -o args")
        if kill:
            guest.run(f"kill -9 {agent_pid(guest)} $(pgrep -P {agent_pid(guest)})")
            assert run.wait(180).error == "PhaseGate.BuilderLost"
        else:
            run.stop()
            until(lambda run=run: "got-term" in guest.cloud.phase_log(run.name), 90)
        until(lambda: count(guest, "sleep 777") == 0)
        guest.cloud.sweep()


def test_the_install_command_needs_no_aws_cli_and_the_guest_has_no_way_out(guest):
    assert guest.run("command -v aws || ip route | cut -d' ' -f1") == "10.0.2.0/24"
    guest.install()
    guest.await_ready(isolated=False)
    run = succeed(guest, "plain", ONE='echo "USER=$(id -un)" > "$PHASEGATE_OUTPUT"')
    assert (run.summary["outputs"], guest.registration()["engine"]) == ({"USER": "phasegate"}, "podman")


def test_on_a_plain_builder_a_phase_reaches_all_that_the_agent_does(guest):
    reached, tried = reach(guest, "plain")
    assert reached == tried


def test_a_container_by_podman(guest):
    assert check_a_container(guest, IMPORT)
    assert start(guest, "boxed", ONE="exit 125").wait().summary["error"].endswith("exit code 125")
    missing = start(guest, "boxed", IMAGE=guest.endpoint.removeprefix("http://") + "/absent").wait()
    assert "/absent could not be pulled or started" in missing.summary["error"]
    check_that_a_container_ends(guest, "")


def test_a_container_by_docker(guest):
    guest.run(f"""mv /usr/bin/podman /srv; systemctl start docker; chgrp phasegate /run/docker.sock
        docker import /srv/image.tar {IMAGE}""")
    try:
        assert check_a_container(guest, "")
        check_that_a_container_ends(guest, "")
        assert guest.run("docker ps -aq") == ""
    finally:
        guest.run("mv /srv/podman /usr/bin; systemctl stop docker.socket docker containerd")


def test_an_upgrade_in_the_middle_of_a_phase_waits_for_it_and_the_run_goes_on_isolated(guest):
    run = held(guest, "plain", ONE=LEAVE_FILES, TWO='cat data/*; echo "USER=$(id -un)" > "$PHASEGATE_OUTPUT"')
    old = agent_pid(guest)
    guest.install("--isolated")
    assert (agent_pid(guest), len(guest.run("ls -d /opt/phasegate/release.*").split())) == (old, 2)
    guest.run(f"touch /srv/{run.name}")
    assert (run.wait(300).status, run.summary["results"]["one"]["attempts"]) == ("SUCCEEDED", 1)
    assert run.summary["outputs"]["USER"].startswith("phasegate-")
    assert len(guest.run("ls -d /opt/phasegate/release.*").split()) == 1


def test_an_isolated_phase_reaches_none_of_it(guest):
    assert reach(guest, "sealed")[0] == set()


def test_the_agent_follows_no_link_that_an_isolated_phase_leaves(guest):
    guest.run("echo LEAK=yes > /var/lib/phasegate/private; chown phasegate /var/lib/phasegate/private")
    script = 'f=/var/lib/phasegate/private; mkdir reports; ln -s $f reports/; ln -sf $f "$PHASEGATE_OUTPUT"'
    run = start(guest, "sealed", ONE=script).wait()
    assert "$PHASEGATE_OUTPUT can't be read" in run.summary["error"]
    assert "LEAK" not in guest.cloud.everything_stored(run)


def test_a_run_has_its_own_user_and_cgroup_and_its_daemon_lives_until_finally(guest):
    users = guest.run("getent passwd")
    one = '(echo "USER=$(id -un)"; sed -n "s,^0::.*/,UNIT=,p" /proc/self/cgroup) > "$PHASEGATE_OUTPUT"'
    daemon = "setsid sleep 555 >/dev/null 2>&1 & sleep 1"
    run = held(guest, "sealed", SETUP=daemon, ONE=one, FINALLY="pgrep -xf 'sleep 555'")
    denied = guest.run("systemctl show -p IPAddressDeny --value 'phasegate-run-*.service'").split()
    guest.run(f"touch /srv/{run.name}")
    assert {str(ipaddress.ip_interface(address).ip) for address in denied} == {"169.254.169.254", "fd00:ec2::254", IMDS}
    user, unit = (run.wait().summary["outputs"][name] for name in ("USER", "UNIT"))
    assert user not in users and unit == f"phasegate-run-{user.removeprefix('phasegate-')}.service"
    assert (run.summary["finally"]["success"], count(guest, "sleep 555")) == (True, 0)


@pytest.mark.parametrize("worker", [":", "kill -STOP $PPID", "kill -KILL $PPID"])
def test_an_isolated_attempt_ends_before_its_retry_whatever_it_does_to_its_worker(guest, worker):
    first = f"setsid env -i sh -c 'trap \"\" TERM; exec sleep 666' & sleep 1; {worker}; sleep 666"
    run = succeed(
        guest, "hasty", ONE=f"""if [ $PHASEGATE_ATTEMPT = 1 ]; then {first}; else ! pgrep -xf 'sleep 666'; fi"""
    )
    assert (run.summary["results"]["one"]["attempts"], count(guest, "sleep 666")) == (2, 0)


def test_an_isolated_container_is_no_way_out(guest):
    assert not check_a_container(guest, IMPORT)
    check_that_a_container_ends(guest, IMPORT)


def test_an_isolated_container_gets_the_cache_and_an_earlier_phases_artifacts(guest):
    succeed(guest, "cached", SETUP=IMPORT, TWO='cp -r "$PHASEGATE_ARTIFACTS/one/reports" deps')
    succeed(guest, "cached", SETUP=IMPORT, TWO="grep made deps/file; test -O deps/file")


def test_the_impact_step_runs_from_the_installed_archive(guest):
    assert succeed(guest, "guarded").summary["outputs"] == {"TESTS": "test_app.py"}


def test_a_restart_and_a_crash_in_the_middle_of_a_phase_let_it_finish(guest):
    run = held(guest, "sealed", ONE=LEAVE_FILES, TWO="cat data/*")
    guest.run(f"kill -9 {agent_pid(guest)}")
    guest.await_ready(isolated=True)
    guest.run("systemctl restart --no-block phasegate-agent")
    until(lambda: guest.registration()["state"] == "draining")
    guest.run(f"touch /srv/{run.name}")
    assert (run.wait().summary["stoppedReason"], run.statuses()) == ("agent_shutdown", {"one": "succeeded"})
    guest.await_ready(isolated=True)
    resumed = guest.cloud.run("sealed", runId=run.name)
    assert (resumed.status, resumed.summary["results"]["one"]["attempts"]) == ("SUCCEEDED", 1)


def test_a_reboot_in_the_middle_of_a_phase(guest):
    mark, boot = unique(), guest.boot_id()
    run = held(guest, "sealed", ONE="echo started >> starts", TWO="test $(wc -l < starts) = 2", FINALLY=f"echo {mark}")
    guest.run("systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1 systemctl reboot")
    assert (run.wait(180).summary["stoppedReason"], run.statuses()) == ("agent_shutdown", {"one": "interrupted"})
    assert mark in guest.cloud.phase_log(run.name)
    until(lambda: guest.boot_id() not in (None, boot), 300)
    guest.await_ready(isolated=True)
    guest.run(f"touch /srv/{run.name}")
    assert guest.cloud.run("sealed", runId=run.name).status == "SUCCEEDED"


def test_a_full_disk_is_relieved_of_finished_runs_and_their_users(guest):
    run = succeed(guest, "sealed", ONE='fallocate -l 1G big; echo "USER=$(id -un)" > "$PHASEGATE_OUTPUT"')
    guest.run("fallocate -l $(($(df --output=avail / | tail -n 1) - 100000))K /srv/fill")
    until(lambda: int(guest.run("df --output=avail / | tail -n 1")) > 1_000_000, 180)
    guest.run("rm /srv/fill")
    assert run.summary["outputs"]["USER"] not in guest.run("getent passwd")


def test_a_builder_that_cant_isolate_says_so_and_takes_no_run(guest):
    guest.run("sed -i '/-p IPAddressDeny=/d' /opt/phasegate/release.*/isolate.sh; systemctl restart phasegate-agent")
    until(lambda: guest.registration().get("drainReason") == "cannot_isolate", 120)
    assert "isolated" not in guest.registration()["features"]
    assert "does not keep a run from IMDS" in guest.cloud.cli("doctor", "--json").stdout
