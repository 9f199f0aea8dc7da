//! Which column of a job trace holds what.

use super::Options;
use crate::Error;
use crate::error::quoted;
use crate::table::{Table, key};
use crate::time::{TimeUnit, unit_after, unit_of_heading};

/// In the order in which they claim columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Submit,
    Interval,
    Start,
    End,
    Duration,
    Gpus,
    GpusPerWorker,
    Workers,
    Nodes,
    Limit,
    Id,
    Date,
    Queue,
    Priority,
    Disruption,
    MinGpus,
}

/// Each role's name for `--column`, and the keys of its usual headings: groups of equal standing, the surest first.
const ROLES: [(Role, &str, &[&str]); 16] = [
    (
        Role::Submit,
        "submit",
        &[
            "submit submittime submitted submittedtime submittedat submittedon submission submissiontime \
             submittimestamp submissiontimestamp submitdatetime timesubmit timesubmitted jobsubmittime arrival \
             arrivaltime arrivaltimestamp arrive arrivetime arrivedat",
            "creationtime creationtimestamp createtime created createdat createdtime queuedat enqueuetime",
            "submitdate submissiondate arrivaldate",
            "eligible timestamp datetime",
        ],
    ),
    (Role::Interval, "interval", &["interval interarrival interarrivaltime arrivalinterval submitinterval"]),
    (
        Role::Start,
        "start",
        &["start starttime started startedat starttimestamp timestart begin begintime", "scheduledtime startdate"],
    ),
    (
        Role::End,
        "end",
        &[
            "end endtime ended endedat endtimestamp timeend finish finishtime finished finishedat completiontime \
             completedat",
            "deletiontime stoptime enddate",
        ],
    ),
    (
        Role::Duration,
        "duration",
        &[
            "elapsedraw",
            "duration runtime runningtime runduration jobduration jobruntime executiontime exectime service \
             servicetime elapsed elapsedtime",
            "run dur length",
        ],
    ),
    (
        Role::Gpus,
        "gpus",
        &[
            "gpus numgpus numgpu ngpus ngpu gpunum gpucount gpunumber numberofgpus numofgpus noofgpus totalgpus \
             gpustotal allocgpus allocatedgpus gpusallocated numchips accelerators numaccelerators",
            "alloctres",
            "allocgres tres",
            "requestedgpus gpusrequested reqgpus reqgpu gpureq gpurequested gpudemand reqtres",
            "gpu chips reqgres nvidiacomgpu gpusused usedgpus gpusrequired requiredgpus gpusneeded",
        ],
    ),
    (
        Role::GpusPerWorker,
        "gpus-per-worker",
        &[
            "gpusperworker gpuperworker gpuspernode gpupernode gpusperpod gpuperpod gpusperreplica gpurequest",
            "gres trespernode",
        ],
    ),
    (Role::Workers, "workers", &["workers workernum numworkers workercount replicas numreplicas pods numpods"]),
    (Role::Nodes, "nodes", &["nodes nodenum numnodes nnodes nodecount numberofnodes allocnodes", "reqnodes"]),
    (Role::Limit, "limit", &["timelimitraw", "timelimit limit walltimelimit requestedtime reqtime", "walltime"]),
    (Role::Id, "id", &["jobid", "id jobidraw job jobname name podname", "uid"]),
    (Role::Date, "date", &["date day submitdate submissiondate arrivaldate"]),
    // These change what is simulated, and traces mean many things by such words, so they are never guessed.
    (Role::Queue, "queue", &[]),
    (Role::Priority, "priority", &[]),
    (Role::Disruption, "disruption", &[]),
    (Role::MinGpus, "min-gpus", &[]),
];

/// What a trace must give, and the roles that can give it. Hints name the first.
const NEEDS: [(&str, &[Role]); 3] = [
    ("the submit time", &[Role::Submit, Role::Interval, Role::Start]),
    ("the run time", &[Role::Duration, Role::End]),
    ("the GPUs", &[Role::Gpus, Role::GpusPerWorker]),
];

impl Role {
    fn name(self) -> &'static str {
        ROLES[self as usize].1
    }

    fn is_time(self) -> bool {
        matches!(self, Role::Submit | Role::Interval | Role::Start | Role::End | Role::Duration | Role::Limit)
    }

    /// The heading's standing for this role, lowest best, and the unit that it names.
    fn rank(self, key: &str) -> Option<(usize, Option<TimeUnit>)> {
        let bare = || ["job", "task"].iter().find_map(|prefix| key.strip_prefix(prefix)).filter(|_| self != Role::Id);
        self.rank_exactly(key).or_else(|| self.rank_exactly(bare()?))
    }

    fn rank_exactly(self, key: &str) -> Option<(usize, Option<TimeUnit>)> {
        ROLES[self as usize].2.iter().enumerate().find_map(|(rank, names)| {
            let fits = |name| if self.is_time() { unit_after(key, name) } else { (key == name).then_some(None) };
            let unit = names.split(' ').filter_map(fits).min_by_key(Option::is_some)?;
            Some((rank, unit))
        })
    }
}

#[derive(Clone, Copy)]
pub struct Column {
    pub at: usize,
    /// The unit that its heading names.
    pub unit: Option<TimeUnit>,
}

#[derive(Default)]
pub struct Columns([Option<Column>; ROLES.len()]);

/// `--column`'s roles and headings.
pub fn mapped<'a>(options: &'a Options, file: &str) -> Result<Vec<(Role, &'a str)>, Error> {
    let one = |(name, heading): &'a (String, String)| match ROLES.iter().find(|role| key(role.1) == key(name)) {
        Some(&(role, ..)) => Ok((role, heading.as_str())),
        None => Err(Error::new(file, None, format!("--column has no role {}", quoted(name)))
            .hint(format!("the roles are {}", ROLES.map(|role| role.1).join(", ")))),
    };
    options.columns.iter().map(one).collect()
}

/// How many of the three things that a trace needs these cells name: a submit time, a run time and GPUs.
pub fn needs_named(cells: &[&str], mapped: &[(Role, &str)]) -> usize {
    let keys: Vec<_> = cells.iter().map(|cell| key(cell)).collect();
    let has = |&role: &Role| {
        let is_mapped = |cell: &String| mapped.iter().any(|&(other, heading)| other == role && key(heading) == *cell);
        keys.iter().any(|cell| is_mapped(cell) || role.rank(cell).is_some())
    };
    NEEDS.iter().filter(|(_, roles)| roles.iter().any(has)).count()
}

impl Columns {
    pub fn get(&self, role: Role) -> Option<Column> {
        self.0[role as usize]
    }

    pub fn at(&self, role: Role) -> Option<usize> {
        self.get(role).map(|column| column.at)
    }

    fn has(&self, role: Role) -> bool {
        self.get(role).is_some()
    }

    pub fn find(table: &Table, mapped: &[(Role, &str)]) -> Result<Columns, Error> {
        let keys: Vec<_> = table.header.iter().map(|heading| key(heading)).collect();
        let mut columns = Columns::default();
        for &(role, heading) in mapped {
            let numbered = heading.parse().ok().filter(|number| (1..=keys.len()).contains(number));
            let Some(at) = table.column(heading).or(numbered.map(|number| number - 1)) else {
                let cause = format!("--column names {}, which is not among {}", quoted(heading), table.headings());
                return Err(table.error(cause));
            };
            let unit = role.rank(&keys[at]).and_then(|(_, unit)| unit).or_else(|| unit_of_heading(&table.header[at]));
            columns.0[role as usize] = Some(Column { at, unit });
        }
        for (role, ..) in ROLES {
            let is_outdone = mapped.iter().any(|&(other, _)| {
                matches!(
                    (role, other),
                    (Role::Submit, Role::Interval) | (Role::Duration, Role::End) | (Role::Gpus, Role::GpusPerWorker)
                )
            });
            if !columns.has(role) && !is_outdone {
                columns.0[role as usize] = columns.likeliest(table, &keys, role)?;
            }
        }
        // A plain `time` may be a run time too, so it is the submit time only beside a column that surely is one.
        if ![Role::Submit, Role::Interval, Role::Start].iter().any(|&role| columns.has(role))
            && columns.has(Role::Duration)
        {
            let time =
                keys.iter().enumerate().find_map(|(at, key)| Some(Column { at, unit: unit_after(key, "time")? }));
            columns.0[Role::Submit as usize] = time.or(columns.get(Role::Date));
        }
        if let Some(limit) = &mut columns.0[Role::Limit as usize]
            && keys[limit.at] == "timelimitraw"
        {
            limit.unit = Some(TimeUnit::Minutes);
        }
        columns.check(table)?;
        Ok(columns)
    }

    /// Takes the units from a first row such as `,s,h,`, and says whether there is one.
    pub fn take_units_row(&mut self, table: &Table) -> bool {
        let Some(row) = table.rows().next() else { return false };
        let mut found = false;
        for (column, _) in self.0.iter_mut().zip(ROLES).filter(|(_, (role, ..))| role.is_time()) {
            if let Some(column) = column
                && let Some(unit) = TimeUnit::named(row.cell(column.at).trim_matches(['(', ')', '[', ']']))
            {
                (column.unit, found) = (Some(unit), true);
            }
        }
        found
    }

    fn likeliest(&self, table: &Table, keys: &[String], role: Role) -> Result<Option<Column>, Error> {
        let is_free = |at: usize| self.0.iter().flatten().all(|column| column.at != at);
        let is_blank = |at: usize| table.rows().all(|row| row.text(at).is_none());
        let mut found: Vec<_> = (0..keys.len())
            .filter(|&at| is_free(at))
            .filter_map(|at| role.rank(&keys[at]).map(|(rank, unit)| ((is_blank(at), rank), Column { at, unit })))
            .collect();
        found.sort_by_key(|&(rank, _)| rank);
        let Some(&(best, first)) = found.first() else { return Ok(None) };
        let differs = |at: usize| table.rows().any(|row| row.cell(at) != row.cell(first.at));
        let is_needed = matches!(role, Role::Submit | Role::Duration | Role::Gpus);
        match found[1..].iter().find(|(rank, other)| is_needed && *rank == best && differs(other.at)) {
            None => Ok(Some(first)),
            Some((_, other)) => {
                let (one, two, name) = (table.heading(first.at), table.heading(other.at), role.name());
                Err(table
                    .error(format!("the header is ambiguous: {one} and {two} differ, and either could give `{name}`"))
                    .hint(format!("choose with `--column {name}=HEADER`, or give the column's number")))
            }
        }
    }

    fn check(&self, table: &Table) -> Result<(), Error> {
        let missing: Vec<_> = NEEDS.into_iter().filter(|need| !need.1.iter().any(|&role| self.has(role))).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let what = missing.iter().map(|need| need.0).collect::<Vec<_>>().join(" or ");
        let flags =
            missing.iter().map(|need| format!("--column {}=HEADER", need.1[0].name())).collect::<Vec<_>>().join(" ");
        let hint = if super::sacct::is_sacct(table) {
            format!("export it with `{}`", super::sacct::COMMAND)
        } else {
            format!("map columns with `{flags}`; if the file has no header, list its columns with `--fields`")
        };
        Err(table.error(format!("no column gives {what}; the columns are {}", table.headings())).hint(hint))
    }
}
