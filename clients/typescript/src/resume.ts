import { constants, openSync, readSync } from "node:fs";

/** The least change between the two clocks that counts as a resume. */
const LEAP_MS = 50;
/** Of `vm_generation_counter` in Linux's `struct vmclock_abi`. */
const VMCLOCK_OFFSET = 104;

/**
 * Tells when this process was resumed from a VM snapshot or a checkpoint, so that a twin may hold the same IDs. After
 * a restore the wall clock is corrected, while the monotonic one goes on from where it stopped. Some hypervisors also
 * count a VM's restores, which Linux shows in a device.
 */
export class ResumeWatch {
  /** The monotonic clock at the last `check`, to the millisecond. */
  now: number;

  readonly #vmclock: number | undefined;
  readonly #sysgenid: number | undefined;
  readonly #word = Buffer.alloc(4);
  #wall: number;
  #generation: number;
  #resumes = 0;

  constructor(vmclockPath = "/dev/vmclock0", sysgenidPath = "/dev/sysgenid") {
    const { wall, now } = readClocks();
    this.#wall = wall;
    this.now = now;
    this.#vmclock = openDevice(vmclockPath);
    this.#sysgenid = openDevice(sysgenidPath);
    this.#generation = this.#readGeneration();
  }

  /** Returns how many resumes have been seen, up to this moment. */
  check(): number {
    // A wall clock that has not moved has not leapt, so a busy caller reads only one clock.
    if (Date.now() !== this.#wall) {
      const { wall, now } = readClocks();
      if (Math.abs(wall - this.#wall - (now - this.now)) > LEAP_MS) this.#resumes++;
      this.#wall = wall;
      this.now = now;
    }
    const generation = this.#readGeneration();
    if (generation !== this.#generation) {
      this.#generation = generation;
      this.#resumes++;
    }
    return this.#resumes;
  }

  #readGeneration(): number {
    let generation = 0;
    if (this.#vmclock !== undefined) generation += this.#readWord(this.#vmclock, VMCLOCK_OFFSET);
    if (this.#sysgenid !== undefined) generation += this.#readWord(this.#sysgenid, null);
    return generation;
  }

  /** Node cannot map a device, so this is a system call. */
  #readWord(device: number, position: number | null): number {
    try {
      return readSync(device, this.#word, 0, 4, position) === 4 ? this.#word.readUInt32LE() : 0;
    } catch {
      return 0; // sysgenid answers EAGAIN until the generation first changes
    }
  }
}

/**
 * Reads both clocks. A pause between the two readings would look like a leap, and cost `nextSync` its IDs, so a
 * reading that took long is made again.
 */
function readClocks(): { wall: number; now: number } {
  for (let tries = 1; ; tries++) {
    const before = performance.now();
    const wall = Date.now();
    const now = performance.now();
    if (now - before < LEAP_MS / 2 || tries === 3) return { wall, now };
  }
}

function openDevice(path: string): number | undefined {
  try {
    return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  } catch {
    return undefined;
  }
}

let shared: ResumeWatch | undefined;

/** Returns the watch that all buffers share. */
export function resumeWatch(): ResumeWatch {
  return (shared ??= new ResumeWatch());
}
