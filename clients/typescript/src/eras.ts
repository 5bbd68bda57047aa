import { checkId, parseId, quote } from "./id.js";

/** A layout, as `firn layout show` spells it, and the ID above which it applies. */
export interface Era {
  floor: bigint | string;
  layout: string;
}

const SPEC =
  /^time=(\d\d?),(?:worker|sequence)=(\d\d?),(?:worker|sequence)=(\d\d?),tick=([1-9]\d{0,7})ms,epoch=(\d{4}-\S+Z)$/;

/** The layouts that a namespace has had. */
export class Eras {
  readonly #newestFirst: ReturnType<typeof parseEra>[];

  /** Takes the eras oldest first, as `GET /v1/layout` lists them. */
  constructor(eras: readonly Era[]) {
    if (eras.length === 0) throw new RangeError("there must be at least one era");
    this.#newestFirst = eras.map(parseEra).reverse();
    if (this.#newestFirst.some(({ floor }, i) => floor < (this.#newestFirst[i + 1]?.floor ?? 0n))) {
      throw new RangeError("the eras must be listed oldest first, with rising floors");
    }
  }

  /** Returns the start of the tick in which an ID was made. */
  timeOf(id: bigint): Date {
    checkId(id);
    const era = this.#newestFirst.find(({ floor }) => floor < id);
    if (!era) throw new RangeError(`ID ${id} is not above the floor of any era`);
    const ticks = id >> era.shift;
    const time = new Date(era.epochMs + Number(ticks) * era.tickMs);
    if (ticks >> era.timeBits > 0n || !(time.getUTCFullYear() <= 9999))
      throw new RangeError(`ID ${id} is too large for its layout`);
    return time;
  }
}

function parseEra({ floor, layout }: Era) {
  const [, time = "", high = "", low = "", tick, epoch = ""] = SPEC.exec(layout.trim()) ?? [];
  const epochMs = Date.parse(epoch);
  if (Number.isNaN(epochMs)) {
    throw new RangeError(
      `a layout is spelt like time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z, not ${quote(layout)}`,
    );
  }
  return {
    floor: typeof floor === "string" ? parseId(floor) : checkId(floor),
    timeBits: BigInt(time),
    shift: BigInt(high) + BigInt(low),
    tickMs: Number(tick),
    epochMs,
  };
}
