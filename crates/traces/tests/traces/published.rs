//! The headers and quirks of published traces, with no flags.

use crate::support::{jobs, shape, skipped, trace};

#[test]
fn units_in_headings() {
    let text = "job_id,arrival_s,service_sec,gpu_count\n7#0,100.0,50.0,32\n8#1,160.5,20.0,1\n";
    assert_eq!(jobs(text, ""), [(0.0, 50.0, 32), (60.5, 20.0, 1)]);
    let text = "Submission Time (min),Run time [hours],# GPUs\n1,0.5,2\n3,2,4\n";
    assert_eq!(jobs(text, ""), [(0.0, 1800.0, 2), (120.0, 7200.0, 4)]);
}

#[test]
fn microseconds_under_a_plain_heading_and_limits_that_copy_the_run_time() {
    let trace = trace(
        "# a slice, with commas\n\
         job_id,user,tenant,class,submit_time,num_chips,chip_type,num_nodes,duration_s,walltime_limit_s,final_status\n\
         1,u,t,c,4000000000,128,,16,24.0,24.0,FAILED\n\
         2,u,t,c,4007000000,16,,2,900.0,900.0,COMPLETED\n\
         3,u,t,c,4100000000,8,,1,60.0,60.0,COMPLETED\n",
        "",
    );
    assert_eq!(shape(&trace), [(0.0, 24.0, 128), (7.0, 900.0, 16), (100.0, 60.0, 8)]);
    assert_eq!((trace.jobs[0].nodes, trace.jobs[0].limit_s), (Some(16), None));
    assert!(trace.notes[0].contains("microseconds"), "{:?}", trace.notes);
}

#[test]
fn any_stretch_of_a_log_in_microseconds() {
    for first_s in [0, 2000, 1_700_000, 1_700_000_000u64] {
        let rows: String = (0..12).map(|at| format!("{}000000,60,8\n", first_s + at)).collect();
        assert_eq!(trace(&format!("submit_time,duration_s,gpus\n{rows}"), "").span_s(), 11.0, "from {first_s}");
    }
}

#[test]
fn unsorted_dates_with_no_id_and_a_gpu_time_that_is_neither() {
    let rows =
        ["2017-10-02 00:00:00,30.0,2,60.0,a", "2017-10-01 23:59:00,5.0,8,40.0,b", "2017-10-02 00:00:00,9.0,1,9.0,a"];
    let read = |order: [usize; 3]| {
        trace(&format!("timestamp,duration,num_gpus,gpu_time,cluster\n{}", order.map(|at| rows[at]).join("\n")), "")
    };
    assert_eq!(shape(&read([0, 1, 2])), [(0.0, 5.0, 8), (60.0, 9.0, 1), (60.0, 30.0, 2)]);
    assert_eq!(read([0, 1, 2]), read([2, 0, 1]));
    assert_eq!(read([0, 1, 2]).jobs[2].id, "job-3");
}

#[test]
fn intervals_add_up_through_skipped_rows_and_in_the_order_of_row_numbers() {
    let rows = ["0,1,1,1,1,0,84,0,Pass", "1,1,0,4,1,90,10,0,Pass", "2,1,8,1,4,15,70,0,Killed"];
    for order in [[0, 1, 2], [2, 0, 1]] {
        let header = "u_id,user,gpu_num,cpu_num,node_num,interval,run_time,wall_time,new_status";
        let trace = trace(&format!("{header}\r\n{}\r\n", order.map(|at| rows[at]).join("\r\n")), "");
        assert_eq!(shape(&trace), [(0.0, 84.0, 1), (105.0, 70.0, 8)]);
        assert_eq!((skipped(&trace), trace.jobs[1].limit_s), (vec![("no GPU", 1)], None));
    }
}

#[test]
fn pods_run_from_scheduling_to_deletion() {
    let trace = trace(
        "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time\n\
         a,1000,1024,1,460,,LS,Running,10,500,100\n\
         b,1000,1024,1,1000,,LS,Pending,20,600,\n\
         c,1000,1024,0,0,,BE,Running,30,700,30\n\
         d,1000,1024,2,1000,,BE,Failed,40,40,40\n",
        "",
    );
    assert_eq!(shape(&trace), [(0.0, 400.0, 1)]);
    assert_eq!(skipped(&trace), [("never started", 1), ("no GPU", 1), ("no run time", 1)]);
}

#[test]
fn helios_seren_and_kalos() {
    let helios = "job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration,queue\n\
        1,u,v,8,32,1,COMPLETED,2020-06-01 10:00:00,2020-06-01 10:05:00,2020-06-01 10:06:00,60,300\n\
        2,u,v,16,64,2,FAILED,2020-06-01 11:00:00,2020-06-01 11:00:00,2020-06-01 11:00:09,9,0\n";
    let seren = "job_id,user,node_num,gpu_num,cpu_num,type,state,submit_time,start_time,end_time,duration,queue,gpu_time\n\
        1,u,1,8,32,Eval,COMPLETED,2023-03-01 00:30:00+08:00,2023-03-01 00:35:00+08:00,2023-03-01 00:36:00+08:00,60,300,480\n\
        2,u,2,16,64,SFT,FAILED,2023-02-28 17:30:00+00:00,2023-02-28 17:30:00+00:00,2023-02-28 17:30:09+00:00,9,0,144\n";
    let kalos = "job_id,user,node_num,gpu_num,cpu_num,mem_per_pod_GB,shared_mem_per_pod,type,state,submit_time,\
        start_time,end_time,fail_time,stop_time,duration,queue,gpu_time\n\
        dlc1,u,1,8,32,100,10,Eval,COMPLETED,2023-05-17 10:00:00+00:00,2023-05-17 10:05:00+00:00,\
        2023-05-17 10:06:00+00:00,,,60.0,300.0,480.0\n\
        dlc2,u,2,16,64,100,10,SFT,FAILED,2023-05-17 11:00:00+00:00,2023-05-17 11:00:00+00:00,,\
        2023-05-17 11:00:09+00:00,,9.0,0.0,144.0\n";
    for text in [helios, seren, kalos] {
        assert_eq!(jobs(text, ""), [(0.0, 60.0, 8), (3600.0, 9.0, 16)]);
    }
}

#[test]
fn gpus_per_worker_are_rounded_up_and_multiplied() {
    let text = "job_name,organization,gpu_model,cpu_request,gpu_request,worker_num,submit_time,duration,job_type\n\
        a,1,A10,8,8.0,4,0,100,HP\nb,1,A10,8,0.5,3,10,200,Spot\n";
    assert_eq!(jobs(text, ""), [(0.0, 100.0, 32), (10.0, 200.0, 3)]);
    assert_eq!(jobs("submit,runtime,nodes,gpus_per_node\n0,5,3,4\n", ""), [(0.0, 5.0, 12)]);
}

#[test]
fn ties_go_by_id_with_9_before_10() {
    let trace = trace("id,submit,duration,gpus\n10,0,1,1\n9,0,2,1\n", "");
    assert_eq!([&trace.jobs[0].id, &trace.jobs[1].id], ["9", "10"]);
}
