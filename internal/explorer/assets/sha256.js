// A worker that is sent a File, and answers with its progress and then its SHA-256
// (FIPS 180-4). Web Crypto cannot stream: it would need the whole file in memory.
"use strict";

const BLOCK = 64;
const CHUNK = 4 << 20;

// The constants are the first 32 bits after the point of roots of the first primes.
const primes = [];
for (let n = 2; primes.length < 64; n++) {
  if (primes.every((prime) => n % prime !== 0)) primes.push(n);
}
const fraction = (root) => (root % 1) * 2 ** 32;
const K = Int32Array.from(primes, (prime) => fraction(Math.cbrt(prime)));
const initialState = () => Int32Array.from(primes.slice(0, 8), (prime) => fraction(Math.sqrt(prime)));

const rotate = (x, bits) => (x >>> bits) | (x << (32 - bits));
const schedule = new Int32Array(64);

// compress adds the whole blocks of a DataView to the state.
function compress(state, bytes) {
  const w = schedule;
  for (let at = 0; at + BLOCK <= bytes.byteLength; at += BLOCK) {
    for (let i = 0; i < 16; i++) {
      w[i] = bytes.getInt32(at + 4 * i);
    }
    for (let i = 16; i < 64; i++) {
      const x = w[i - 15], y = w[i - 2];
      w[i] = w[i - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + w[i - 7] + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10));
    }
    let a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
    for (let i = 0; i < 64; i++) {
      const t1 = (h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + K[i] + w[i]) | 0;
      const t2 = ((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c))) | 0;
      h = g; g = f; f = e; e = (d + t1) | 0;
      d = c; c = b; b = a; a = (t1 + t2) | 0;
    }
    state[0] += a; state[1] += b; state[2] += c; state[3] += d;
    state[4] += e; state[5] += f; state[6] += g; state[7] += h;
  }
}

// pad returns the last bytes of a file with the end mark and the file's length.
function pad(rest, size) {
  const padded = new Uint8Array(Math.ceil((rest.byteLength + 9) / BLOCK) * BLOCK);
  padded.set(new Uint8Array(rest));
  padded[rest.byteLength] = 0x80;
  new DataView(padded.buffer).setBigUint64(padded.length - 8, BigInt(size) * 8n);
  return padded.buffer;
}

async function digest(file) {
  const state = initialState();
  let done = 0;
  for (; done + CHUNK <= file.size; done += CHUNK) {
    postMessage({ done });
    compress(state, new DataView(await file.slice(done, done + CHUNK).arrayBuffer()));
  }
  // The file itself is read where it can be: an empty slice of a folder would pass for an empty file.
  const rest = await (done > 0 ? file.slice(done) : file).arrayBuffer();
  compress(state, new DataView(pad(rest, file.size)));
  return "sha256:" + Array.from(state, (word) => (word >>> 0).toString(16).padStart(8, "0")).join("");
}

onmessage = ({ data: file }) =>
  digest(file).then(
    (digest) => postMessage({ digest }),
    () => postMessage({ failed: true }),
  );
