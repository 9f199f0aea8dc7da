//! `closeranks demo --serve`: a simulated day in the dashboard, sped up, again and again.

mod busy_day;
mod happenings;
mod player;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc;

use closeranks_engine::{Millis, text};

use self::player::Player;
use super::day;
use crate::dashboard::{self, Subject};
use crate::{Error, Verdict, print};

const DAY: Millis = day::LENGTH_S as Millis * 1000;

#[derive(clap::Args)]
#[group(id = "served")]
#[command(next_help_heading = "In a browser")]
pub struct Arguments {
    /// Play the day in the web dashboard, until stopped
    #[arg(long, conflicts_with = "output")]
    pub serve: bool,
    /// Where to serve it; port 0 takes any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9470", requires = "serve")]
    listen: SocketAddr,
    /// Play generated jobs and faults on this many racks of 18 nodes, such as 128
    #[arg(long, value_name = "N", requires = "serve", value_parser = clap::value_parser!(u32).range(2..=5000))]
    racks: Option<u32>,
    /// Simulated seconds in each real one; 0 stands still
    #[arg(long, value_name = "N", default_value = "360", requires = "serve")]
    speed: u32,
    /// Begin this far into the day, such as 9h30m
    #[arg(long, value_name = "TIME", default_value = "0", requires = "serve", value_parser = time_of_day)]
    skip: Millis,
}

fn time_of_day(value: &str) -> Result<Millis, &'static str> {
    text::duration(value).filter(|&time| time < DAY).ok_or("it must be less than 24h, written as 9h30m or 45m")
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let &Arguments { listen, racks, speed, skip, .. } = arguments;
    let failed = |error: closeranks_sim::Error| Error::Usage(error.to_string());
    let mut scenario = racks.map_or_else(day::in_queues, busy_day::scenario).map_err(failed)?;
    scenario.workload.name_gangs();

    let (requests, asked) = mpsc::channel();
    let address = serve(listen, requests).map_err(|error| {
        Error::Usage(format!("cannot listen on {listen}: {error}\nhint: choose another address with --listen"))
    })?;
    let nodes = scenario.cluster.node_count();
    print(&format!("A simulated day on {nodes} nodes is playing at http://{address}/\n"))?;
    if racks.is_none() {
        print("For a larger cluster, add --racks 128. Ctrl-C stops it.\n")?;
    }
    Player::new(asked, speed).play(&scenario, skip).map_err(failed)?;
    Err(Error::Usage("the web server has stopped".into()))
}

/// Answers browsers on a thread of its own. Returns the address that it got.
fn serve(address: SocketAddr, requests: mpsc::Sender<player::Request>) -> io::Result<SocketAddr> {
    let (listener, runtime) =
        (TcpListener::bind(address)?, tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    let address = listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    let pages = dashboard::pages(Subject::Simulation, address, move || {
        let (request, answer) = tokio::sync::oneshot::channel();
        let is_sent = requests.send(request).is_ok();
        async move { if is_sent { answer.await.ok() } else { None } }
    });
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, pages).await }));
    Ok(address)
}
