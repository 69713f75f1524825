"""Debian's Slurm on a login node and four compute nodes, none of which has a Python."""

from support.cluster import Cluster, Logged, Node
from support.waiting import wait_until

NODES = ["node1", "node2", "node3", "node4"]
# No cgroups: they would be this machine's. The nodes claim CPUs that it need not have.
SETTINGS = """
ClusterName=test
SlurmctldHost=login
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MailProg=/bin/true
NodeName=node[1-4] CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""
MUNGE = "install -d -o munge /run/munge; runuser -u munge munged"

# `sbatch --wait` looks too seldom.
FOLLOW = """
while [ "$(squeue --noheader --job "$job")" ]; do sleep 0.5; done
scontrol show job "$job" | grep JobState=COMPLETED
"""
REQUEUE = """
job=$(squeue --noheader --format %i)
scontrol requeue "$job"
until [ "$(squeue --noheader --format %T)" = PENDING ]; do sleep 0.5; done
scontrol update JobId="$job" StartTime=now
"""


def slurm_cluster(folder, locks: str) -> Cluster:
    return Cluster(folder, ["login", *NODES], ["slurm-wlm"], locks)


class Slurm:
    def __init__(self, cluster: Cluster):
        cluster.write("etc/slurm/slurm.conf", SETTINGS)
        # slurmd must load one. This one touches nothing until it is used.
        cluster.write("etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
        self.login = cluster.boot("login")
        self.nodes: dict[str, Node] = {name: cluster.boot(name) for name in NODES}
        self.login.run(MUNGE, "root")
        controller = self.login.start("exec slurmctld -D", "root")
        wait_until(lambda: "Running as primary" in controller.log.read_text(), "Slurm", controller)
        daemons = {
            name: node.start(f"{MUNGE}; exec slurmd -D", "root")
            for name, node in self.nodes.items()
        }
        for name, daemon in daemons.items():
            state = f"sinfo --noheader --nodes {name} --format %t"
            wait_until(lambda ask=state: self.login.run(ask).stdout == "idle\n", name, daemon)

    def submit(self, folder: str, script: str, *options: str) -> Logged:
        """The process ends with the job, and fails if that has failed."""
        submit = f"cd {folder}; job=$(sbatch --parsable {' '.join(options)} {script})"
        return self.login.start(submit + FOLLOW)

    def requeue(self) -> None:
        """The only job starts again, without the two minutes that Slurm would wait."""
        self.login.run(REQUEUE)
