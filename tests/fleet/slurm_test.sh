#!/usr/bin/env bash
# On a Slurm of one node, the prolog and the epilog drain it for a bad unit and for nothing else.
# shellcheck source=tests/fleet/common.sh
source "$(dirname "$0")/common.sh"
require jq munged sbatch slurmctld slurmd
((EUID == 0)) || { echo "skipped: slurmd needs root" && exit 77; }

"$twofold" screen --device 0 --seconds 0 --json units.json >/dev/null
unit=$(jq '.screened[0].units[-1]' units.json)
chmod 755 .
head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
munged --foreground --force --key-file=munge.key --socket="$scratch/munge" --pid-file=munge.pid \
  --seed-file=munge.seed 2>munge.log &
printf '#!/bin/sh\nTWOFOLD_DEFAULTS=%s exec %s\n' "$scratch/defaults" "$fleet/slurm/twofold-prolog-epilog" >hook
chmod +x hook
echo "Name=gpu File=/dev/full" >gres.conf
export SLURM_CONF=$scratch/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$scratch/munge
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
StateSaveLocation=$scratch/controller
SlurmdSpoolDir=$scratch/spool
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
GresTypes=gpu
Prolog=$scratch/hook
Epilog=$scratch/hook
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Gres=gpu:1
PartitionName=all Nodes=n1 Default=YES
END
eventually munge ls munge
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D -N n1 >slurmd.log 2>&1 &

# settings PROGRAM [OPTION...]
settings() {
  echo "TWOFOLD=$1 TWOFOLD_STATE=$scratch/state TWOFOLD_SECONDS=0 TWOFOLD_SCREEN_OPTIONS='--device 0 ${*:2}'"
}
node() { sinfo --noheader --format='%T: %E'; }
submit() { sbatch --quiet --gres=gpu:1 --output=job.log --wrap="$1"; }
eventually idle node

for program in "$twofold" absent; do
  settings "$program" >defaults
  submit "echo $program >ran"
  eventually "$program" cat ran
  eventually idle node
done
expect 0 "2 of screen" "$twofold" report state/records

echo "The unit goes bad during a job."
settings "$twofold" >defaults
settings "$twofold" --fault "unit=$unit" >faulty
submit "cp faulty defaults"
eventually "drained: twofold: bad unit $unit of " node

echo "It is bad before a job, which must not start."
rm state/quarantine.json ran
scontrol update NodeName=n1 State=RESUME
eventually idle node
submit "touch ran"
eventually "drained: twofold: bad unit $unit of " node
eventually PENDING squeue --noheader --format=%T
[[ ! -e ran ]] || fail "the job ran on a bad unit"
