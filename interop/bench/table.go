package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// printHeader begins a table whose columns after the first hold figures.
func printHeader(title string, columns ...string) {
	fmt.Printf("\n### %s\n\n", title)
	printRow(columns...)
	fmt.Println("|---" + strings.Repeat("|--:", len(columns)-1) + "|")
}

// figure writes a number with three significant digits, or all before the point.
func figure(n float64) string {
	switch {
	case n >= 999.5:
		whole := int(n + 0.5)
		return fmt.Sprintf("%s,%03d", thousands(whole/1000), whole%1000)
	case n >= 99.95:
		return strconv.FormatFloat(n, 'f', 0, 64)
	case n >= 9.995:
		return strconv.FormatFloat(n, 'f', 1, 64)
	}
	return strconv.FormatFloat(n, 'f', 2, 64)
}

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return figure(float64(n))
}

// scaled writes n in the largest unit that fits, each 1000 times the one before.
func scaled(n float64, units ...string) string {
	for n >= 999.5 && len(units) > 1 {
		n, units = n/1000, units[1:]
	}
	return figure(n) + " " + units[0]
}

func duration(d time.Duration) string { return scaled(float64(d), "ns", "µs", "ms", "s") }
func size(bytes float64) string       { return scaled(bytes, "B", "KB", "MB", "GB") }

// A target is the ratio to reach, or 0 where there is none.
type target float64

// atLeast and atMost write a ratio with its verdict.
func (t target) atLeast(ratio float64) string { return t.judge(ratio, "≥", ratio >= float64(t)) }
func (t target) atMost(ratio float64) string  { return t.judge(ratio, "≤", ratio <= float64(t)) }

func (t target) judge(ratio float64, sign string, met bool) string {
	switch {
	case t == 0:
		return figure(ratio) + "×"
	case met:
		return fmt.Sprintf("%s× (%s %.2g ✓)", figure(ratio), sign, t)
	}
	return fmt.Sprintf("%s× (%s %.2g **missed**)", figure(ratio), sign, t)
}
