use closeranks_fabric::hostlist::{compress, expand};

use crate::support::refused;

#[test]
fn they_expand_as_in_slurm() {
    for (list, names) in [
        ("n[08-11]", "n08 n09 n10 n11"),
        ("n[009-11]", "n009 n010 n011"),
        ("n[9-011]", "n9 n10 n11"),
        ("n[3,1,2,2]", "n3 n1 n2 n2"),
        ("a b,,c", "a b c"),
        ("r[1-2]n[01-02]", "r1n01 r1n02 r2n01 r2n02"),
        ("n[1-2][3-4]-ib", "n13-ib n14-ib n23-ib n24-ib"),
        ("", ""),
    ] {
        assert_eq!(expand(list).unwrap().join(" "), names);
    }
}

#[test]
fn what_slurm_refuses_or_takes_by_accident_is_refused() {
    for list in ["n[3-1]", "n[]", "n[1,]", "n[a-c]", "n[1-5:2]", "n[1-]", "n[1, 2]", "n1]", "n[1", "n[[1]]", "n[+1]"] {
        assert!(expand(list).is_err(), "{list}");
    }
}

#[test]
fn each_limit_is_stated() {
    assert_eq!(expand("n[1-65536]").unwrap().len(), 65_536);
    for (list, limit) in [
        ("n[0-65536]".to_owned(), "65536"),
        ("n[0-18446744073709551615]".into(), "65536"),
        ("r[0-1000]n[1-1000]".into(), "1000000"),
        ("[1-60000]".repeat(9), "1000000"),
        (format!("n[{}1]", "0".repeat(300)), "253"),
    ] {
        assert!(expand(&list).unwrap_err().contains(limit), "{list}");
    }
    refused("SwitchName=a Nodes=n[1-9]\nSwitchName=b Nodes=r[1-1000]n[1-1000]\n", 2, "limit of 1000000");
    refused("host,leaf\nn[1-9],a\nr[1-1000]n[1-1000],b\n", 3, "limit of 1000000");
}

#[test]
fn only_the_last_number_is_folded_and_the_order_is_kept() {
    assert_eq!(compress(["r1n1", "r1n2", "r2n09", "r2n10", "r2n7", "login", "12"]), "r1n[1-2],r2n[09-10,7],login,12");
    let long = Vec::from_iter((0..70_000).map(|at| format!("n{at}")));
    assert_eq!(compress(&long), "n[0-65535,65536-69999]");
}

#[test]
fn expanding_undoes_compressing() {
    for seed in 0..500 {
        let (mut random, mut names) = (fastrand::Rng::with_seed(seed), Vec::new());
        for _ in 0..random.usize(..6) {
            let stem = random.choice(["n", "n-", "r1n", "", "10.0.0."]).unwrap();
            let first = random.choice([0u64, 8, 97, 998, 4_294_967_293, 99_999_999_999]).unwrap();
            let (width, tail) = (random.usize(..5), random.choice(["", "", "", "-ib"]).unwrap());
            names.extend((first..first + random.u64(1..6)).map(|at| format!("{stem}{at:0width$}{tail}")));
        }
        assert_eq!(expand(&compress(&names)).unwrap(), names, "seed {seed}");
    }
}
