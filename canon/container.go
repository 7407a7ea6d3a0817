package canon

import "slices"

// skipSpace skips white space in a container, which canonical text does not have.
func (p *parser) skipSpace(text []byte, i int) int {
	if uint(i) < uint(len(text)) && text[i] > ' ' {
		return i
	}
	p.lastFlaw = i
	return skipSpace(text, i)
}

const tooDeep = "nesting is deeper than the limit of 1000 levels"

// open adds the node of an array or an object, which close completes.
func (p *parser) open(i int) (at int) {
	p.depth++
	p.add(i, 0, verbatim)
	return len(p.nodes) - 1
}

func (p *parser) close(at, count, end int, flags uint32) int {
	p.depth--
	n := &p.nodes[at]
	if p.lastFlaw <= int(n.start) {
		flags |= verbatim
	}
	if p.lastDigitName > int(n.start) {
		flags |= anyDigitName
	}
	n.end, n.link, n.bits = uint32(end), uint32(len(p.nodes)), uint32(count)<<flagBits|flags
	return end
}

// array reads strings of plain ASCII in place, as object does: a shared helper is too
// large to be inlined.
func (p *parser) array(i int) int {
	if p.depth == MaxDepth {
		return p.fail(i, tooDeep)
	}
	text, at := slices.Clip(p.text), p.open(i)
	if i = p.skipSpace(text, i+1); is(text, i, ']') {
		return p.close(at, 0, i+1, 0)
	}
	for count := 1; ; count++ {
		p.reserve(i)
		if !is(text, i, '"') {
			i = p.value(i)
		} else if end := skipASCIIWords(text, i+1); is(text, end, '"') {
			i = p.add(i, end+1, verbatim)
		} else {
			i = p.string(i, end)
		}
		if i == failed {
			return failed
		}
		switch i = p.skipSpace(text, i); {
		case is(text, i, ','):
			i = p.skipSpace(text, i+1)
		case is(text, i, ']'):
			return p.close(at, count, i+1, 0)
		default:
			return p.expected(i, "',' or ']'")
		}
	}
}

// object reads most names and strings without a call: those of plain ASCII.
func (p *parser) object(i int) int {
	if p.depth == MaxDepth {
		return p.fail(i, tooDeep)
	}
	text, at, firstName := slices.Clip(p.text), p.open(i), len(p.names)
	if i = p.skipSpace(text, i+1); is(text, i, '}') {
		return p.close(at, 0, i+1, 0)
	}
	for {
		if !is(text, i, '"') {
			if i = p.skipSpace(text, i); !is(text, i, '"') {
				return p.expected(i, "a member name in double quotes")
			}
		}
		p.reserve(i)
		end := skipASCIIWords(text, i+1)
		if is(text, end, '"') && is(text, end+1, ':') && i+9 <= len(text) {
			p.names = append(p.names, sortName{asciiPrefix(text[i+1:i+9], end-i-1), uint32(len(p.nodes))})
			p.add(i, end+1, verbatim)
			i = end + 2
		} else if i = p.name(i, end); i == failed {
			return failed
		}

		switch i = p.skipSpace(text, i); {
		case is(text, i, '"'):
			if end := skipASCIIWords(text, i+1); is(text, end, '"') {
				i = p.add(i, end+1, verbatim)
			} else {
				i = p.string(i, end)
			}
		case is(text, i, '{'):
			i = p.object(i)
		default:
			i = p.value(i)
		}

		if !is(text, i, ',') { // so a comma takes no other test
			if i == failed {
				return failed
			}
			if i = p.skipSpace(text, i); is(text, i, '}') {
				return p.closeObject(at, firstName, i+1)
			}
			if !is(text, i, ',') {
				return p.expected(i, "',' or '}'")
			}
		}
		i++
	}
}

// name reads any name and its colon. It is known to be plain ASCII before offset i.
func (p *parser) name(start, i int) int {
	name := uint32(len(p.nodes))
	if i = p.string(start, i); i == failed {
		return failed
	}
	p.names = append(p.names, sortName{p.namePrefix(name, 0), name})
	if i = p.skipSpace(p.text, i); !is(p.text, i, ':') {
		return p.expected(i, "':' after the member name")
	}
	return i + 1
}

// closeObject sorts an object's names, which brings duplicates together, and
// links them in that order for writing.
func (p *parser) closeObject(at, firstName, end int) int {
	names := p.names[firstName:]
	p.names = p.names[:firstName]
	if len(names) > fewNames || !sortFewNames(names) {
		p.sortByPrefixes(names, 0)
		if name := p.lastDuplicate(names); name != 0 {
			return p.fail(int(p.nodes[name].start), "duplicate member name")
		}
	}
	var flags, next uint32
	for k, nodes := len(names)-1, p.nodes; k >= 0; k-- {
		name := names[k]
		if isDigit(byte(name.prefix >> 56)) {
			flags, p.lastDigitName = digitName, end
		}
		if next-1 < name.at { // out of order; the last name's 0 wraps around
			p.lastFlaw = end
		}
		nodes[name.at].link, next = next, name.at
	}
	p.nodes[at+1].bits |= next << flagBits
	return p.close(at, len(names), end, flags)
}
