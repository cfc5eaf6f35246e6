#!/bin/sh
# Stands in for nvidia-smi. It needs no PATH, and its state is in the files beside it.
dir=${0%/*}
echo "$*" >> "$dir/calls"
read -r count total serial < "$dir/devices"
fault=
[ ! -e "$dir/fault" ] || read -r fault < "$dir/fault"
case "$fault $1" in
"hang "*) exec /bin/sleep 600 ;;
"fail "*) echo "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."; exit 9 ;;
"old-driver --query-gpu="*) echo 'Field "mig.mode.current" is not a valid field to query.'; exit 2 ;;
"no-pmon pmon") echo "Not supported on the device(s)"; exit 255 ;;
esac

# Each load becomes a word, DEVICE:PERCENT:MIB:PID, so that one answer rests on one reading.
loads=
for file in "$dir"/loads/*; do
	[ -e "$file" ] || continue
	while read -r device percent mib pid; do
		state=R
		if [ "${pid:=0}" != 0 ] && [ -d /proc/self ]; then
			state=
			{ read -r state < "/proc/$pid/stat"; } 2> /dev/null
			state=${state##*) }
		elif [ "$pid" != 0 ]; then
			state=$(/bin/ps -o state= -p "$pid")
		fi
		case $state in
		"" | Z* | X*) continue ;;
		T*) percent=0 ;;
		esac
		loads="$loads ${device#"GPU-$serial-"}:$percent:$mib:$pid"
	done < "$file"
done

# on DEVICE LOAD reports whether the load is on the device, and sets percent, mib and pid.
on() {
	IFS=:
	# shellcheck disable=SC2086
	set -- "$1" $2
	unset IFS
	percent=$3 mib=$4 pid=$5
	[ "$2" -eq "$1" ]
}

# each COMMAND runs it for every device, with i, bus, uuid, busy, used and the loads of its processes set.
each() {
	i=0
	while [ "$i" -lt "$count" ]; do
		busy=0 used=0 processes=
		for load in $loads; do
			on "$i" "$load" || continue
			busy=$((busy + percent)) used=$((used + mib))
			[ "$pid" = 0 ] || processes="$processes $load"
		done
		padded=00000000000$i
		bus=00000000:$((10 + i)):00.0 uuid=GPU-$serial-${padded#"${padded%????????????}"}
		busy=$((busy > 100 ? 100 : busy)) used=$((used > total ? total : used))
		"$1"
		i=$((i + 1))
	done
}

identity() { echo "$bus, $uuid, Disabled, Stand-in GPU"; }

figures() {
	field() { printf '%-55s: %s\n' "$@"; }
	echo "GPU $bus"
	echo '    FB Memory Usage'
	field '        Total' "$total MiB" '        Reserved' '0 MiB' '        Used' "$used MiB" '        Free' "$((total - used)) MiB"
	echo '    BAR1 Memory Usage'
	field '        Total' '256 MiB' '        Used' '2 MiB' '        Free' '254 MiB'
	echo '    Utilization'
	field '        GPU' "$busy %" '        Memory' '0 %'
	if [ -z "$processes" ]; then field '    Processes' None; else echo '    Processes'; fi
	for load in $processes; do
		on "$i" "$load"
		field '        Process ID' "$pid" '            Type' C '            Name' python '            Used GPU Memory' "$mib MiB"
	done
	echo
}

report() {
	echo "<gpu id=\"$bus\"><product_name>Stand-in GPU</product_name><uuid>$uuid</uuid>"
	echo "<fb_memory_usage><total>$total MiB</total><used>$used MiB</used><free>$((total - used)) MiB</free></fb_memory_usage>"
	echo "<bar1_memory_usage><total>256 MiB</total><used>2 MiB</used><free>254 MiB</free></bar1_memory_usage>"
	echo "<utilization><gpu_util>$busy %</gpu_util></utilization><processes>"
	for load in $processes; do
		on "$i" "$load"
		echo "<process_info><pid>$pid</pid><type>C</type><used_memory>$mib MiB</used_memory></process_info>"
	done
	echo '</processes></gpu>'
}

pmon() {
	row() { printf '%5s %10s %6s %6s %6s %6s %6s %6s %6s    %s\n' "$@"; }
	row '# gpu' pid type sm mem enc dec jpg ofa command
	row '# Idx' '#' C/G % % % % % % name
	for i; do
		empty=yes
		for load in $loads; do
			on "$i" "$load" && [ "$pid" != 0 ] || continue
			[ "$percent" != 0 ] || percent=-
			row "$i" "$pid" C "$percent" - - - - - python
			empty=
		done
		[ -z "$empty" ] || row "$i" - - - - - - - - -
	done
}

case "$*" in
"--query-gpu=pci.bus_id,uuid,mig.mode.current,name --format=csv,noheader") each identity ;;
"-q -d MEMORY,UTILIZATION,PIDS")
	printf '\n==============NVSMI LOG==============\n\nAttached GPUs : %d\n' "$count"
	each figures
	;;
"-x -q")
	echo '<?xml version="1.0" ?><!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd"><nvidia_smi_log>'
	each report
	echo '</nvidia_smi_log>'
	;;
"pmon -c 1 -s u -i "*)
	IFS=,
	# shellcheck disable=SC2086
	set -- $7
	unset IFS
	pmon "$@"
	;;
*) echo "Invalid combination of input arguments."; exit 2 ;;
esac
