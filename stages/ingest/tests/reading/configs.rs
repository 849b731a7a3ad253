//! Network configs: YAML, and `LPGROUPS` of every model.

use smart_core::Error;
use smart_ingest::Run;

use crate::folders::*;

const FABRIC: &str = "schema_version: 1
components:
  host: {model: nw-lp}
topology:
  format: parametric
  fabric:
    model: dragonfly-dally
    shape: {num_groups: 3, num_routers: 2, num_cns_per_router: 2, num_global_channels: 1}
    links:
      local: &link {bandwidth: 100Gbps, vc_size: 16KiB}
      global: *link
      cn: {bandwidth: 2}
    connections: {intra: /gone/local.bin, inter: global.bin}
  hosts: {component: host}
";
/// Only this format can have the director's LP.
const GROUPS: &str = "schema_version: 1
topology:
  format: groups
  groups:
    G: {repetitions: 6, lps: {nw-lp: 2, dir-nw-lp: 2, modelnet_dragonfly_dally: 2}}
";
const DIRECTOR: &str = "sections:
  director: {surrogate_enabled: 1, inferencing_enabled: 1, start_iter: 3, end_iter: 4}
";

fn with_yaml(files: &[(&str, &str)]) -> Result<Run, Error> {
    let folder = copy_of("cases/hybrid-run-with-yaml-config/run");
    std::fs::remove_file(folder.path().join("machine.yaml")).unwrap();
    files.iter().for_each(|(name, content)| put(folder.path(), name, content));
    Ok(read(&folder)?.run)
}

fn predicted(run: &Run) -> Vec<u32> {
    (0..30).filter(|&iteration| run.predicted.touches(iteration, 0.0, 0.0)).collect()
}

fn terminals(groups: &str, nodes: &[u32]) -> Vec<Option<u32>> {
    let config = format!("LPGROUPS {{ {groups} }} PARAMS {{ packet_size=1; }}");
    let run = read(folder_of(&[("iteration-logs", LOG), ("a.conf", &config)])).unwrap().run;
    nodes.iter().map(|&node| run.placement.terminal(node).map(|terminal| terminal.0)).collect()
}

#[test]
fn yaml_gives_the_wiring_the_bandwidths_and_the_predicted_iterations() {
    let groups = read(given("cases/hybrid-run-with-yaml-config/run")).unwrap().run;
    assert_eq!(predicted(&groups), Vec::from_iter(10..20));

    let fabric = with_yaml(&[("machine.yml", FABRIC)]).unwrap();
    assert_eq!(fabric.topology.unwrap().links(), groups.topology.unwrap().links());
    assert_eq!(fabric.bandwidths, Some([12.5, 12.5, 2.147483648]));
}

#[test]
fn a_config_overrides_the_sections_that_it_includes() {
    let base = format!("{GROUPS}{}", DIRECTOR.replace('4', "9"));
    let mut main = "schema_version: 1\ninclude: [shared/base.yaml]\n".to_owned();
    let run = with_yaml(&[("a.yaml", &main), ("shared/base.yaml", &base)]).unwrap();
    assert_eq!(predicted(&run), Vec::from_iter(3..10));
    main += DIRECTOR;
    let run = with_yaml(&[("a.yaml", &main), ("shared/base.yaml", &base)]).unwrap();
    assert_eq!(predicted(&run), [3, 4]);
    assert_refused(with_yaml(&[("a.yaml", &main)]), "a.yaml:2: it includes \"shared/base.yaml\"");
}

#[test]
fn json_is_yaml_too() {
    let json = r#"{"schema_version": 1, "topology": {"format": "groups", "groups":
        {"G": {"repetitions": 6, "lps": {"nw-lp": 2, "dir-nw-lp": 2, "modelnet_loggp": 2}}}},
        "sections": {"DIRECTOR":
        {"surrogate_enabled": 1, "inferencing_enabled": 1, "start_iter": 1, "end_iter": 2}}}"#;
    assert_eq!(predicted(&with_yaml(&[("a.json", json)]).unwrap()), [1, 2]);
}

#[test]
fn a_conf_stands_for_its_twin_only_if_they_agree() {
    let conf = "LPGROUPS { G { nw-lp=2; modelnet_dragonfly_dally=2; } } PARAMS { packet_size=1; }";
    assert!(with_yaml(&[("a.conf", conf), ("a.yaml", FABRIC)]).unwrap().topology.is_none());
    let hybrid = format!("{GROUPS}{DIRECTOR}");
    assert_refused(with_yaml(&[("a.conf", conf), ("a.yaml", &hybrid)]), "both a.conf and a.yaml");
}

#[test]
fn bad_yaml_is_refused_with_its_line() {
    let doubling =
        (1..40).map(|n| format!("  a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    let bomb = format!("{FABRIC}jobs:\n  a0: &a0 x\n{}", String::from_iter(doubling));
    for (yaml, cause) in [
        (
            format!("{FABRIC}sections:\n  network_surrogate: {{enable: 1}}"),
            ":16: NETWORK_SURROGATE",
        ),
        (FABRIC.replace("num_groups: 3", "num_groups: x"), ":8: num_groups is \"x\""),
        (FABRIC[..FABRIC.find("num_routers").unwrap()].to_owned(), "this is no valid YAML"),
        (FABRIC[..FABRIC.find("topology").unwrap()].to_owned(), "it has no `topology`"),
        (FABRIC.replace("component: host", "component: guest"), ":14: there is no component"),
        (format!("{FABRIC}jobs:\n  {}x", "- ".repeat(5000)), ":16: blocks are nested over 32"),
        (bomb, "over 4 MiB"),
    ] {
        assert_refused(with_yaml(&[("a.yaml", &yaml)]), cause);
    }
}

#[test]
fn slots_are_placed_for_every_model_and_beside_storage() {
    for model in ["dragonfly", "dragonfly_plus", "dragonfly_custom", "slimfly", "fattree", "torus"]
    {
        let group = format!("G {{ modelnet_{model}_router=1; nw-lp=3; modelnet_{model}=4; }}");
        assert_eq!(terminals(&group, &[2, 3, 7]), [2, 4, 9].map(Some), "{model}");
    }
    let run = read(given("cases/storage-lps-before-the-client/run")).unwrap().run;
    let placed = [1, 6, 7, 15, 20].map(|node| run.placement.terminal(node).unwrap().0);
    assert_eq!(placed, [1, 6, 8, 17, 22]);
}

#[test]
fn slots_and_terminals_are_numbered_through_all_groups() {
    let groups = "IO { repetitions=3; codes-store=1; modelnet_torus=2; }
        FAT { repetitions=2; nw-lp=4; modelnet_torus=2; }
        THIN { repetitions=9; nw-lp@a=1; nw-lp@b=1; modelnet_torus=3; }";
    assert_eq!(terminals(groups, &[0, 3, 4, 8, 9, 10]), [6, 7, 8, 10, 11, 13].map(Some));
}

#[test]
fn another_models_wiring_stops_only_a_run_with_samples() {
    let folder = copy_of("cases/dragonfly-plus-or-custom-config/run");
    let content = read(&folder).unwrap();
    assert!(content.marks.len() == 20 && content.run.topology.is_none());
    put(folder.path(), "samples.csv", "router,port,time_ns,load\n0,0,1,1\n");
    assert_refused(read(&folder), "machine.conf: the wiring of the network model dragonfly_plus");
}

#[test]
fn without_a_config_slots_are_said_to_be_terminals() {
    let warnings =
        |name, content| read(folder_of(&[(name, content)])).unwrap().run.warnings.concat();
    assert!(warnings("iteration-logs", LOG).contains("slots are taken for terminals"));
    assert!(!warnings("marks.csv", MARKS).contains("slots"));
}
