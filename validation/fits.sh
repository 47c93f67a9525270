#!/usr/bin/env bash
# The fits of single presets, after `joint.sh`. `fits.sh sn640` repeats those of one name, and `fits.sh` all of them.
#
# Each starts from the values given here, with every other key as the presets have it, and prints what it finds.
# A choice that is no number, such as `ssd.ring_buffer`, was made by running the fit with each alternative.
set -euo pipefail
cd "$(dirname "$0")"
gpuiosim=${GPUIOSIM:-gpuiosim}
wanted=${1:-}
found=

# fit NAME "OPTIONS" KEY=START[:LEAST..MOST]... A bare KEY.N also frees that entry of a list.
fit() {
    [[ -z $wanted || $wanted == "$1" ]] || return 0
    found=yes
    local -a arguments
    read -ra arguments <<<"$2"
    local parameter
    for parameter in "${@:3}"; do
        [[ $parameter != *=* ]] || arguments+=(--set "${parameter%%:*}")
        [[ $parameter != *:* ]] || arguments+=(--fit "${parameter%%=*}=${parameter#*:}")
        [[ $parameter == *:* ]] || arguments+=(--fit "${parameter%%=*}")
    done
    echo "gpuiosim calibrate ${arguments[*]}"
    "$gpuiosim" calibrate "${arguments[@]}"
}

fit 980pro "--testbed 980pro --where arch.stack=spdk --where ssd.count!=8" \
    ssd.nand.read_times=35us,47us,35us ssd.nand.ecc_time=10us
fit 980pro "--testbed 980pro --where arch.stack=spdk --where ssd.count=8 --where iops" \
    host.spdk.submit=1200 host.dram_bandwidth=20GB/s
fit 980pro "--testbed 980pro --where arch.stack=io_uring" host.clock=2.7GHz

fit sn640 "--testbed sn640 --where workload.pattern=randread" \
    ssd.nand.read_times=50us,62us,50us ssd.nand.read_times.1 ssd.dies_per_channel=3
fit sn640 "--testbed sn640 --where workload.pattern=randwrite --where workload.outstanding=1 --set workload.duration=300ms" \
    ssd.firmware.write=3000 ssd.firmware.write_unit=500 ssd.firmware.dram_bandwidth=8GB/s
fit sn640 "--testbed sn640 --where workload.pattern=randwrite --set workload.duration=300ms" \
    ssd.nand.program_time=2.4ms ssd.nand.erase_time=5ms ssd.buffer=8MiB
fit sn640 "--testbed sn640 --where workload.pattern=randwrite --where iops" ssd.nand.program_time=2.4ms ssd.ftl.journal=400B
fit sn640 "--testbed sn640-writer --set workload.precision=0.02" \
    ssd.nand.suspend_time=70us ssd.nand.suspend_interval=100us ssd.nand.resume_time=50us
fit sn640 "data/datasheets.csv --where ssd.preset=sn640" ssd.spare=0.12

fit pm9a3 "--testbed pm9a3 --where workload.pattern=randread" ssd.nand.read_times=40us,52us,40us ssd.nand.ecc_time=15us
fit pm9a3 "--testbed pm9a3 --where workload.pattern=write" ssd.nand.program_time=2.5ms

fit p5800x "--testbed p5800x --where workload.pattern=randread" ssd.nvme.dma_setup=20ns
fit p5800x "--testbed p5800x --where workload.block_size=4KiB --set workload.warmup=5ms --set workload.duration=20ms" \
    ssd.nand.program_time=3us ssd.nand.channel_clock=2GHz ssd.buffer=128KiB
fit p5800x "--testbed bam-a100 --where workload.pattern=randwrite --where ssd.count=1 --where workload.requests=131072" \
    ssd.nand.read_times=0.6us
fit pm1753 "--testbed p2p-h100 --where workload.block_size=512B" ssd.firmware.host_interface=1000

fit cm7 "data/datasheets.csv --where ssd.preset=cm7" ssd.nand.program_time=2ms ssd.spare=0.14
fit cm7 "--testbed cm7-gc --set workload.precision=0.02" \
    ssd.nand.read_times=48us,60us,48us ssd.nand.suspend_time=15us ssd.nand.suspend_interval=200us ssd.nand.collection_burst=8

fit 7450max "--testbed 7450max --where write_amplification" ssd.spare=0.4 ssd.ftl.journal=100B
fit 7450max "--testbed 7450max,7450max-gc" \
    ssd.nand.read_times=30us,42us,30us ssd.nand.ecc_time=16us ssd.nand.program_time=2ms \
    ssd.nand.suspend_time=60us ssd.nand.suspend_interval=60us ssd.nand.collection_burst=8

fit bam-a100 "--testbed bam-a100 --where workload.requests!=524288 --where workload.requests!=2097152" arch.startup=2.25ms
fit gds-l40s "--testbed gds-l40s" host.cufile=7000 host.cufile_serial=11000 ssd.nand.program_time=3.5us
fit gds-a100 "--testbed gds-a100" host.cufile=5000
fit c710 "--testbed bounce-p400" ssd.nand.channel_clock=650MHz
fit 960pro "--testbed nvmeof-960pro-local" ssd.nand.read_times=45us,45us

fit pciebench "--testbed pciebench" nic.dma.latency=30ns nic.dma.setup=4ns nic.dma.bandwidth=7.1GB/s nic.dma.write_rate=47.4M/s \
    topology.dllps_per_interval=11 topology.iommu_walk=255ns
fit rdma-cx7 "--testbed rdma-cx7-host,rdma-cx7-gpu --where workload.block_size!=1MiB" net.switch_latency=950ns
fit rdma-cx7 "--testbed rdma-cx7-gpu --where workload.block_size!=64B" nic.read_tags=40

fit h100 "--testbed h100-zero-copy" topology.root_latency=180ns topology.dllps_per_interval=8
fit h100 "--testbed h100-copy-pinned" gpu.copy_window=56KiB
fit h100 "--testbed h100-copy-pageable" host.unstage_bandwidth=9.3GB/s
fit h100-queues "--testbed h100-queues --where iops --where workload.outstanding!=131072" arch.step=60

[[ -n $found ]] || {
    echo "error: no fit is named \`$wanted\`" >&2
    exit 2
}
