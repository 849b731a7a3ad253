//! The `dragonfly-dally` machine that a config and its two connection files describe.

use smart_core::{Error, LinkKind, RouterId};

use super::config::Config;
use crate::files::Folder;
use crate::topology::{HalfLink, MAX_PORTS, MAX_RADIX, MAX_ROUTERS, wire};
use crate::{InputFile, Topology};

const GIB_PER_SECOND: f64 = (1u64 << 30) as f64 / 1e9;

/// Refuses machines whose ports are not those that the connection files imply.
pub(crate) fn check_supported(config: &Config) -> Result<(), Error> {
    for setting in config.settings.iter().filter(|setting| setting.block == "params") {
        let (key, value) = (setting.key.as_str(), &setting.value);
        let what = match key {
            "num_rails" if config.number(setting)? != 1.0 => "several rails",
            "num_planes" if config.number(setting)? != 1.0 => "several planes",
            _ if key.replace('-', "_").contains("link_failure") && !value.is_empty() => {
                "failed links"
            }
            _ => continue,
        };
        let cause = format!(
            "{key} is {value:?}, and machines with {what} are not supported; describe the ports \
             in a links table and name it in the run's `links`"
        );
        return Err(config.error(setting, cause));
    }
    Ok(())
}

/// Bytes per nanosecond of each link kind, if the config gives all three.
pub(crate) fn bandwidths(config: &Config) -> Result<Option<[f64; 3]>, Error> {
    let mut bandwidths = [0.0; 3];
    for (bandwidth, kind) in bandwidths.iter_mut().zip(["local", "global", "cn"]) {
        if let Some(setting) = config.get("params", &format!("{kind}_bandwidth")) {
            *bandwidth = config.number(setting)? * GIB_PER_SECOND;
        }
    }
    Ok(Some(bandwidths).filter(|all| all.iter().all(|&bandwidth| bandwidth > 0.0)))
}

/// The two connection files, or the error that names the missing one.
pub(crate) fn connection_files(config: &Config, folder: &Folder) -> Result<[InputFile; 2], Error> {
    let find = |key: &str| {
        let setting = config.required(key)?;
        folder.referred(&config.file, &setting.value)?.ok_or_else(|| {
            let cause = format!(
                "{key} is {:?}, which is missing there and beside the config",
                setting.value
            );
            config.error(setting, cause)
        })
    };
    Ok([find("intra-group-connections")?, find("inter-group-connections")?])
}

/// Numbers each router's ports: local links, global links, terminals; links in file order.
pub(crate) fn topology(config: &Config, [intra, inter]: [InputFile; 2]) -> Result<Topology, Error> {
    let count = |key: &str, range| config.integer(config.required(key)?, range);
    let (groups, size) =
        (count("num_groups", 1..MAX_ROUTERS)?, count("num_routers", 1..MAX_RADIX)?);
    let global = count("num_global_channels", 0..MAX_RADIX)?;
    let terminals = count("num_cns_per_router", 1..MAX_RADIX)?;
    let parallel = config.get("params", "num_parallel_switch_conns");
    let local =
        (size - 1) * parallel.map_or(Ok(1), |setting| config.integer(setting, 1..MAX_RADIX))?;
    let (routers, radix) = (u64::from(groups) * u64::from(size), local + global + terminals);
    if routers >= MAX_ROUTERS.into() || radix > MAX_RADIX || routers * u64::from(radix) > MAX_PORTS
    {
        return Err(config.file.error(format!(
            "{routers} routers of {radix} ports are over the limits: {MAX_ROUTERS} routers, \
             {MAX_RADIX} ports on each and {MAX_PORTS} in all"
        )));
    }
    let (intra, inter) = (intra.recognised()?, inter.recognised()?);
    let local_peers = peers(&intra, 3, size, local)?;
    let global_peers = peers(&inter, 2, routers as u32, global)?;
    if let Some(router) = local_peers.iter().position(|peers| peers.len() < local as usize) {
        let found = local_peers[router].len();
        return Err(intra.error(format!(
            "router {router} has {found} local links, where the config implies {local}; is the \
             file cut?"
        )));
    }
    if groups > 1 && global_peers.iter().all(Vec::is_empty) {
        return Err(inter.error("the file is empty"));
    }
    let mut halves = Vec::new();
    for router in 0..routers as u32 {
        let base = router - router % size;
        let local = local_peers[(router % size) as usize]
            .iter()
            .map(|peer| (LinkKind::Local, Some(base + peer)));
        let global = (0..global as usize)
            .map(|i| (LinkKind::Global, global_peers[router as usize].get(i).copied()));
        let terminals = (0..terminals).map(|i| (LinkKind::Terminal, Some(router * terminals + i)));
        let ports = local.chain(global).chain(terminals).zip(0..);
        halves.extend(ports.map(|((kind, target), port)| HalfLink {
            router: RouterId(router),
            port,
            kind,
            target,
        }));
    }
    // Every router has all its local links, so a link without a way back is nearly always global.
    wire(halves).map_err(|cause| inter.error(cause))
}

/// Each router's peers in file order, from records of `width` i32 that start with two router ids.
fn peers(file: &InputFile, width: usize, routers: u32, most: u32) -> Result<Vec<Vec<u32>>, Error> {
    let content = file.read_all()?;
    let mut peers = vec![Vec::new(); routers as usize];
    for (record, offset) in content.chunks(4 * width).zip((0..).step_by(4 * width)) {
        let error = |cause: String| file.error(cause).at_byte(offset);
        let (words, _) = record.as_chunks::<4>();
        if words.len() < width {
            return Err(error(format!("the file is cut within a link of {} bytes", 4 * width)));
        }
        let [from, to] = [words[0], words[1]].map(i32::from_le_bytes);
        if [from, to].iter().any(|id| id.cast_unsigned() >= routers) {
            let last = routers - 1;
            return Err(error(format!(
                "a link from {from} to {to} is outside routers 0 to {last}"
            )));
        }
        let linked = &mut peers[from as usize];
        linked.push(to.cast_unsigned());
        if linked.len() > most as usize {
            return Err(error(format!("router {from} has more links than the config's {most}")));
        }
    }
    Ok(peers)
}
