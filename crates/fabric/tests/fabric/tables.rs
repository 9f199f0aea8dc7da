//! CSV, and AWS's list of instances.

use crate::fixtures::{AWS, CSV};
use crate::support::{check, refused};

const TWO_LEAVES: &str = "spine/leaf: top/l0=n1,n2 top/l1=n3,n14";

#[test]
fn a_csv_as_spreadsheets_save_it() {
    check(CSV, TWO_LEAVES, &[]);
    check(&CSV.replace(',', ";"), TWO_LEAVES, &[]);
    check(&format!("Cabling of hall 2\n\n{}", CSV.replace("host,spine", "\"Host Name\",Spine")), TWO_LEAVES, &[]);
    check("leaf,spine,node\nl0,top,n[1-2]\nl1,top,\"n[3],n14\"\n", TWO_LEAVES, &[]);
}

#[test]
fn columns_with_other_names_are_ordered_by_how_they_nest() {
    let expected = "hall/row: h/a=n1,n2 h/b=n3";
    check("host,row,hall\nn1,a,h\nn2,a,h\nn3,b,h\n", expected, &[]);
    check("host,hall,row\nn1,h,a\nn2,h,a\nn3,h,b\n", expected, &[]);
}

#[test]
fn an_empty_cell_is_no_domain() {
    check(
        "host,leaf,clique\nn1,l0,c1\nn2,l0,\nn3,l0,N/A\nn4,l0,#N/A\nn5,l0,NULL\n",
        "leaf/clique*: l0/c1=n1 l0/?=n2,n3,n4,n5",
        &[],
    );
}

#[test]
fn remarks_are_no_level_and_a_slip_of_case_is_noted() {
    check("host,leaf,Remarks\nn1,a,new cable\nn2,a,\n", "leaf: a=n1,n2", &["the columns Remarks"]);
    check("host,leaf\nn1,a\nn2,A\n", "leaf: A=n2 a=n1", &["`a` and `A` differ only in case"]);
}

#[test]
fn bad_rows_are_refused() {
    refused(&format!("{CSV}n5,\"top\nmost\",l1\n"), 6, "`top\\nmost` has a tab, a line break");
    refused(&format!("{CSV}n1,top,l1\n"), 6, "another place on line 2");
    refused(&format!("{CSV}n5,top\n"), 6, "cut short");
    refused(&format!("{CSV}n5\n"), 6, "cut short");
    refused(&format!("{CSV}n5,top,l1,more\n"), 6, "one cell for each");
    refused("host,leaf,Leaf\nn1,a,b\n", 1, "a name of its own");
}

#[test]
fn aws_lists_its_network_nodes_from_the_top() {
    let expected = "core/spine/leaf: nn-a/nn-b/nn-c=i-01 nn-a/nn-b/nn-d=i-02";
    check(AWS, expected, &[]);
    check(AWS.trim_start_matches("{\"Instances\": ").trim_end_matches("}\n"), expected, &[]);
    let shorter = "core/spine/leaf: nn-a/nn-b/nn-b=i-02 nn-a/nn-b/nn-c=i-01";
    check(&AWS.replace(", \"nn-d\"", ""), shorter, &["differ in their number"]);
    refused(&AWS.replace("i-02", "i-01"), 3, "listed twice");
}

#[test]
fn aws_pages_add_up_and_a_missing_one_is_noted() {
    let page = r#"{"Instances": [{"InstanceId": "i-00", "NetworkNodes": ["nn-a", "nn-e", "nn-f"]}], "NextToken": "t"}"#;
    check(page, "core/spine/leaf: nn-a/nn-e/nn-f=i-00", &["NextToken"]);
    let all = "core/spine/leaf: nn-a/nn-b/nn-c=i-01 nn-a/nn-b/nn-d=i-02 nn-a/nn-e/nn-f=i-00";
    check(&format!("{page}\n{AWS}"), all, &[]);
}

#[test]
fn columns_that_name_no_known_place_are_noted() {
    let text = "host,Rack ID,gpus,model\nn1,r1,8,H100\n";
    check(text, "rack id/gpus/model: r1/8/H100=n1", &["is not one: gpus, model"]);
}
