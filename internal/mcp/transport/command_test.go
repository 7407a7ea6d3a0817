package transport

import "testing"

func TestArgumentsOfABatchFileStayText(t *testing.T) {
	got, err := batchLine(`C:\Program Files\nodejs\npx.cmd`, []string{"-y", "@a/b", "", "u?a=1&b=2", `{"k":"\"v"}`, `C:\my files\`, "%PATH%"})
	const want = `"C:\Program Files\nodejs\npx.cmd" -y @a/b "" "u?a=1&b=2" "{""k"":""\\""v""}" "C:\my files\\" "%%cd:~,%PATH%%cd:~,%"`
	if got != want || err != nil {
		t.Errorf("got  %s (%v)\nwant %s", got, err, want)
	}
	if _, err := batchLine("a.cmd", []string{"x\ncalc"}); err == nil {
		t.Error("a line break is accepted")
	}
}
