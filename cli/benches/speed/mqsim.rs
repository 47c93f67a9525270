//! Runs MQSim at its fastest: its default drive with ideal mapping, under random 4 KiB reads at depth 64.
//!
//! The values are the ones that MQSim ships (CMU-SAFARI/MQSim, 7ec40e3), and the names are spelt as it spells them.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::measure::{self, Result, Run};

/// So many that the noise in its set-up, a second or more, hardly counts.
pub const REQUESTS: u64 = 1_000_000;

const HOST: &str = "PCIe_Lane_Bandwidth=1 PCIe_Lane_Count=4 Enable_ResponseTime_Logging=false";

const CONTROLLER: &str = "Seed=321 Enabled_Preconditioning=false Memory_Type=FLASH HostInterface_Type=NVME
    IO_Queue_Depth=65535 Queue_Fetch_Size=512 Transaction_Scheduling_Policy=PRIORITY_OUT_OF_ORDER";

const CACHE: &str = "Caching_Mechanism=ADVANCED Data_Cache_Sharing_Mode=SHARED Data_Cache_Capacity=268435456
    Data_Cache_DRAM_Row_Size=8192 Data_Cache_DRAM_Data_Rate=100 Data_Cache_DRAM_Data_Busrt_Size=1
    Data_Cache_DRAM_tRCD=13 Data_Cache_DRAM_tCL=13 Data_Cache_DRAM_tRP=13";

const MAPPING: &str = "Address_Mapping=PAGE_LEVEL Ideal_Mapping_Table=true CMT_Capacity=2097152
    CMT_Sharing_Mode=SHARED Plane_Allocation_Scheme=CWDP Overprovisioning_Ratio=0.07 GC_Exec_Threshold=0.05
    GC_Block_Selection_Policy=RGA GC_Hard_Threshold=0.005 Use_Copyback_for_GC=false Preemptible_GC_Enabled=false
    Dynamic_Wearleveling_Enabled=true Static_Wearleveling_Enabled=true Static_Wearleveling_Threshold=100";

const CHANNELS: &str = "Flash_Channel_Count=8 Flash_Channel_Width=1 Channel_Transfer_Rate=333
    Chip_No_Per_Channel=4 Flash_Comm_Protocol=NVDDR2";

const FLASH: &str = "Flash_Technology=MLC Die_No_Per_Chip=2 Plane_No_Per_Die=2 Block_No_Per_Plane=2048
    Page_No_Per_Block=256 Page_Capacity=8192 Page_Metadat_Capacity=448 Block_PE_Cycles_Limit=10000
    Page_Read_Latency_LSB=75000 Page_Read_Latency_CSB=75000 Page_Read_Latency_MSB=75000
    Page_Program_Latency_LSB=750000 Page_Program_Latency_CSB=750000 Page_Program_Latency_MSB=750000
    Block_Erase_Latency=3800000 CMD_Suspension_Support=ERASE Suspend_Erase_Time=700000 Suspend_Program_Time=100000";

const FLOW: &str = "Synthetic_Generator_Type=QUEUE_DEPTH Average_No_of_Reqs_in_Queue=64 Read_Percentage=100
    Request_Size_Distribution=FIXED Average_Request_Size=8 Variance_Request_Size=0
    Address_Distribution=RANDOM_UNIFORM Generated_Aligned_Addresses=true Address_Alignment_Unit=8
    Percentage_of_Hot_Region=0 Working_Set_Percentage=100 Initial_Occupancy_Percentage=75
    Channel_IDs=0,1,2,3,4,5,6,7 Chip_IDs=0,1,2,3 Die_IDs=0,1 Plane_IDs=0,1
    Priority_Class=HIGH Device_Level_Data_Caching_Mode=WRITE_CACHE Seed=798 Stop_Time=0";

pub fn run(binary: &Path, requests: u64) -> Result<Run> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("drive.xml"), drive())?;
    fs::write(folder.path().join("workload.xml"), workload(requests))?;
    let mut command = Command::new(binary);
    let (_, usage) =
        measure::child(command.current_dir(&folder).args(["-i", "drive.xml", "-w", "workload.xml"]))?;

    let results = fs::read_to_string(folder.path().join("workload_scenario_1.xml"))
        .map_err(|cause| format!("it wrote no results: {cause}"))?;
    let figure = |name: &str| {
        let text = results.split_once(&format!("<{name}>")).and_then(|(_, rest)| rest.split('<').next());
        text.and_then(|text| text.parse::<u64>().ok()).ok_or(format!("its results have no {name}"))
    };
    let mean_latency_us = Some(figure("Device_Response_Time")? as f64);
    Ok(Run { usage, requests: figure("Request_Count")?, events: None, mean_latency_us })
}

fn drive() -> String {
    let flash = element("Flash_Parameter_Set", &fields(FLASH));
    let device = [CONTROLLER, CACHE, MAPPING, CHANNELS].map(fields).concat() + &flash;
    let sets = element("Host_Parameter_Set", &fields(HOST)) + &element("Device_Parameter_Set", &device);
    element("Execution_Parameter_Set", &sets)
}

fn workload(requests: u64) -> String {
    let flow = fields(&format!("{FLOW} Total_Requests_To_Generate={requests}"));
    element("MQSim_IO_Scenarios", &element("IO_Scenario", &element("IO_Flow_Parameter_Set_Synthetic", &flow)))
}

/// An element for each `Name=value`.
fn fields(pairs: &str) -> String {
    pairs
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| element(name, value))
        .collect()
}

fn element(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>\n")
}
