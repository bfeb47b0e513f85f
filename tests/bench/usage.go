package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// usage is what a plugin took of the machine: the peak of its largest process, and the time of all.
type usage struct {
	mebibytes, cpuSeconds float64
}

// watch samples a command's children of one name, until the function that it returns is called.
func watch(parent int, plugin string) func() usage {
	stop, result := make(chan struct{}), make(chan usage)
	go func() {
		seen := map[string]usage{}
		for ticks := time.Tick(50 * time.Millisecond); ; {
			for _, pid := range childrenOf(parent) {
				if executable, _ := os.Readlink("/proc/" + pid + "/exe"); strings.HasPrefix(filepath.Base(executable), plugin) {
					seen[pid] = sample(pid, seen[pid])
				}
			}
			select {
			case <-ticks:
			case <-stop:
				var total usage
				for _, process := range seen {
					total = usage{max(total.mebibytes, process.mebibytes), total.cpuSeconds + process.cpuSeconds}
				}
				result <- total
				return
			}
		}
	}()
	return func() usage { close(stop); return <-result }
}

// A process that has just ended reads as empty, here and in sample.
func childrenOf(parent int) (pids []string) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	for _, thread := range threads {
		list, _ := os.ReadFile(thread)
		pids = append(pids, strings.Fields(string(list))...)
	}
	return pids
}

func sample(pid string, last usage) usage {
	var kibibytes, userTicks, systemTicks float64
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &kibibytes)
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		_, _ = fmt.Sscan(fields[13]+" "+fields[14], &userTicks, &systemTicks)
	}
	return usage{max(last.mebibytes, kibibytes/1024), max(last.cpuSeconds, (userTicks+systemTicks)/100)}
}
