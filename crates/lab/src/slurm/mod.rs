//! A real slurmctld with one slurmd for each fake node, in namespaces of their own that have only loopback.

mod root;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use crate::error::{Error, cannot};
use crate::process::{Process, tail};
use crate::sync::{PATIENCE, poll};

/// Where [`Slurm::dir`] is, seen from inside.
pub const HOME: &str = "/run/lab";
const PATH: &str = "/run/lab/bin:/usr/sbin:/usr/bin";
/// With one address on loopback, slurmctld's look-ups fail.
const ENTER: &str = r#"set -e; root=$0
mount -t proc proc "$root/proc"; mount -t sysfs -o ro sysfs "$root/sys"
for folder in run tmp var/log; do mount -t tmpfs tmpfs "$root/$folder"; done
mkdir "$root/run/lab"; mount --bind "$1" "$root/run/lab"; mount --bind -o ro "$2" "$root/run/lab/bin/closeranks"
exec chroot "$root" bash -ec 'ip link set lo up; ip address add 127.0.0.2/8 dev lo; hostname localhost
cd /run/lab; mkdir -p state spool /run/munge /var/log/munge
head -c 128 /dev/urandom > key; chmod 600 key; munged -f --num-threads=4 --key-file=/run/lab/key
for gpu in 0 1 2 3; do mknod /run/gpu$gpu c 1 3; done
case $(slurmctld -V) in *" 22."*) echo CgroupPlugin=cgroup/v1;; *) echo CgroupPlugin=disabled;; esac > cgroup.conf
slurmctld -D 2> slurmctld.log &
until scontrol ping > /dev/null 2>&1; do sleep 0.1; done
for node in $(sinfo -h -N -p p -o %N); do slurmd -D -N $node 2> spool/$node.log & done
touch started; wait'"#;

/// Racks `r0`, `r1`… of nodes `n001`, `n002`…, each with 4 GPUs, 8 CPUs and 8000 MB, in the default partition `p`.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub racks: Vec<u32>,
    /// The racks are blocks, and not the leaves of a tree.
    pub has_blocks: bool,
    /// More lines for slurm.conf.
    pub settings: Vec<String>,
    /// Names and contents, to be beside slurm.conf.
    pub files: Vec<(String, String)>,
}

pub struct Slurm {
    init: Process,
    root: PathBuf,
    dir: TempDir,
}

impl Layout {
    pub fn of(racks: &[u32]) -> Layout {
        Layout { racks: racks.into(), ..Layout::default() }
    }

    /// The nodes of odd racks have the feature `odd` and GPUs of type `b200`; the others `even` and `h100`.
    fn write(&self, dir: &Path) -> std::io::Result<()> {
        let (mut nodes, mut gres, mut topology, mut first) = (String::new(), String::new(), String::new(), 1);
        for (rack, size) in self.racks.iter().enumerate() {
            let (last, (feature, gpu)) = (first + size - 1, [("even", "h100"), ("odd", "b200")][rack % 2]);
            let (names, ports) = (format!("n[{first:03}-{last:03}]"), format!("[{}-{}]", 17000 + first, 17000 + last));
            nodes += &format!(
                "NodeName={names} NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports} CPUs=8 RealMemory=8000 \
                 Gres=gpu:{gpu}:4 Features={feature},r{rack}\n"
            );
            gres += &format!("NodeName={names} Name=gpu Type={gpu} File=/run/gpu[0-3]\n");
            topology += &format!("{}Name=r{rack} Nodes={names}\n", if self.has_blocks { "Block" } else { "Switch" });
            first = last + 1;
        }
        topology += &match self.has_blocks {
            true => format!("BlockSizes={}\n", self.racks.iter().min().unwrap_or(&1)),
            false => format!("SwitchName=top Switches=r[0-{}]\n", self.racks.len() - 1),
        };
        let settings = format!(
            "ClusterName=lab\nSlurmctldHost=localhost(127.0.0.1)\nSlurmUser=root\n\
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nStateSaveLocation={HOME}/state\n\
             SlurmctldPidFile={HOME}/slurmctld.pid\nSlurmdSpoolDir={HOME}/spool/%n\nSlurmdPidFile={HOME}/spool/%n.pid\n\
             ProctrackType=proctrack/pgid\nTaskPlugin=task/none\nMpiDefault=none\nSelectType=select/cons_tres\n\
             SelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=100\nGresTypes=gpu\nSlurmdParameters=config_overrides\n\
             ReturnToService=1\nSchedulerParameters=batch_sched_delay=0\nTopologyPlugin=topology/{}\n\
             {nodes}PartitionName=p Nodes=ALL Default=YES MaxTime=INFINITE\n{}\n",
            if self.has_blocks { "block" } else { "tree" },
            self.settings.join("\n")
        );
        fs::create_dir(dir.join("bin"))?;
        let own =
            [("slurm.conf", &*settings), ("gres.conf", &gres), ("topology.conf", &topology), ("bin/closeranks", "")];
        let given = self.files.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        own.into_iter().chain(given).try_for_each(|(name, text)| fs::write(dir.join(name), text))?;
        // Jobs of other users run there too.
        fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(0o1777))
    }
}

impl Slurm {
    /// `None` if this machine cannot run one, which it then says; with `CLOSERANKS_REQUIRE_SLURM` set that is an error.
    /// `CLOSERANKS_SLURM_SUITE` names another release of Debian than trixie. Inside, `binary` is `closeranks`.
    pub fn start(layout: &Layout, binary: impl AsRef<Path>) -> Result<Option<Slurm>, Error> {
        if let Some(why) = root::obstacle() {
            env::var_os("CLOSERANKS_REQUIRE_SLURM").map_or(Ok(()), |_| Err(cannot("run the Slurm tests")(why)))?;
            // The test runner would hide `eprintln!`.
            let _ = writeln!(std::io::stderr(), "closeranks-lab: a test against Slurm DID NOT RUN: {why}");
            return Ok(None);
        }
        let root = root::install(&env::var("CLOSERANKS_SLURM_SUITE").unwrap_or("trixie".into()))?;
        let dir = tempfile::tempdir().map_err(cannot("make a folder"))?;
        layout.write(dir.path()).map_err(cannot("write Slurm's settings"))?;
        let mut command = Command::new("unshare");
        command.args(["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "sh", "-c", ENTER]);
        inside(command.arg(&root).arg(dir.path()).arg(binary.as_ref()));
        let mut init = Process::spawn("Slurm", &mut command, &dir.path().join("init.log"))?;
        init.wait_until(|| dir.path().join("started").exists())?;
        let slurm = Slurm { init, root, dir };
        let all = layout.racks.iter().sum::<u32>().to_string();
        slurm.wait_for("its nodes to be idle", || slurm.sh("sinfo -h -p p -t idle -r -o %D") == all);
        Ok(Some(slurm))
    }

    pub fn dir(&self) -> PathBuf {
        self.dir.path().into()
    }

    /// A command for bash inside, run as root in [`HOME`]. More arguments are `$0`, `$1` and so on.
    pub fn command(&self, script: &str) -> Command {
        let mut command = Command::new("nsenter");
        let (id, pid) = (self.init.id().to_string(), format!("--pid=/proc/{}/ns/pid_for_children", self.init.id()));
        command.args(["--target", &id, "--net", "--mount", "--uts", "--ipc", &pid, "chroot"]).arg(&self.root);
        command.args(["bash", "-c", &format!("cd {HOME}\n{script}")]).stdin(Stdio::null());
        inside(&mut command);
        command
    }

    /// Its exit status, and all that it prints.
    pub fn try_sh(&self, script: &str) -> (i32, String) {
        let ran = self.command(&format!("exec 2>&1\n{script}")).output().expect("nsenter starts");
        (ran.status.code().unwrap_or(-1), String::from_utf8_lossy(&ran.stdout).trim().into())
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let (status, text) = self.try_sh(&format!("set -e\n{script}"));
        assert_eq!(status, 0, "`{script}` printed: {text}");
        text
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, mut condition: impl FnMut() -> bool) {
        if poll(PATIENCE, || condition().then_some(())).is_none() {
            panic!("waited {PATIENCE:?} in vain for {what}");
        }
    }
}

fn inside(command: &mut Command) {
    command.env_clear().envs([("PATH", PATH), ("SLURM_CONF", &format!("{HOME}/slurm.conf"))]);
}

impl Drop for Slurm {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let jobs = "timeout 5 squeue -r -O 'JobArrayID:|,State:|,Reason:|,NodeList:|,admin_comment:'";
            eprintln!("---- jobs\n{}", self.try_sh(jobs).1);
            for log in ["slurmctld.log", "closeranks.log"] {
                eprintln!("---- end of {log}\n{}", tail(&self.dir.path().join(log), 8));
            }
        }
        self.init.kill();
    }
}
