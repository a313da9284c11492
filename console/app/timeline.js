// Periods of access as bars: a lane for each user or target, and a taller, darker bar for a higher level.

import { amended } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { pagedAt, pager, table } from "./layout.js";
import { level, rank, targetLink, userLink } from "./names.js";
import { region } from "./region.js";
import { empty } from "./states.js";
import { moment } from "./time.js";
import { why } from "./why.js";

/** @type {Record<string, string>} */
const RANGES = { 1: "Day", 7: "Week", 30: "Month", 365: "Year" };
const DAY = 86_400_000;
const TICKS = [0, 0.5, 1];

/** @param {Api.Access} period @param {number} start @param {number} end */
function bar({ access, since, until }, start, end) {
  /** @param {number} time */
  const percent = (time) => Math.min(100, Math.max(0, ((time - start) / (end - start)) * 100));
  const [from, to] = [Date.parse(since), until ? Date.parse(until) : end];
  const words = `${access}, from ${new Date(from).toLocaleString()} until ${until ? new Date(to).toLocaleString() : "now"}`;
  const element = h(
    "div",
    { class: `bar rank-${rank(access)}`, role: "img", "aria-label": words, title: words },
    h("span", {}, access),
  );
  element.style.left = `min(${percent(from)}%, 100% - 4px)`;
  element.style.width = `${percent(to) - percent(from)}%`;
  return element;
}

/** @param {number} start @param {number} end */
function axis(start, end) {
  const span = end - start;
  /** @type {Intl.DateTimeFormatOptions} */
  const format =
    span > 3 * DAY
      ? { month: "short", day: "numeric" }
      : {
          weekday: span > DAY / 2 ? "short" : undefined,
          hour: "numeric",
          minute: "2-digit",
          second: span < 600_000 ? "2-digit" : undefined,
        };
  const labels = TICKS.map((share) =>
    share === 1 ? "now" : new Date(start + share * span).toLocaleString(undefined, format),
  );
  return h(
    "div",
    { class: "axis" },
    labels.map((label) => h("span", {}, label)),
  );
}

/** @param {Api.Reads["/v1/access"]} page @param {boolean} byUser @param {number} days */
function picture({ items, known_since, next_cursor }, byUser, days) {
  if (items.length === 0) return empty("No access in this time", "Try a longer time, or fewer filters.");
  const end = Date.now();
  const start = Math.min(end - 1000, Math.max(end - days * DAY, Date.parse(known_since)));
  /** @param {Api.Access} period */
  const name = (period) => (byUser ? userLink(period.user) : targetLink(period.target_id));
  /** A target that was made again under the same name has a lane of its own. @type {Map<string, Api.Access[]>} */
  const lanes = new Map();
  for (const period of items) {
    const key = [period.user, period.target_id, period.target_uuid].join();
    const lane = lanes.get(key) ?? [];
    const last = lane.at(-1);
    // A bar shows only the level, so it runs on where just the reasons change.
    if (last?.access === period.access && last.until === period.since) last.until = period.until;
    else lanes.set(key, [...lane, { ...period }]);
  }
  const rows = [...lanes.values()].flatMap((periods) => [
    h("div", { class: "lane-name" }, name(periods[0])),
    h(
      "div",
      { class: "lane" },
      periods.map((period) => bar(period, start, end)),
    ),
  ]);
  const list = table(items, {
    [byUser ? "Who" : "Target"]: name,
    Level: ({ access }) => level(access),
    Why: why,
    From: ({ since }) => moment(since),
    To: ({ until }) => (until ? moment(until) : "now"),
  });
  return [
    h("div", { class: "timeline card" }, rows, axis(start, end)),
    pager(next_cursor, "periods"),
    h("details", {}, h("summary", {}, "The same periods as a table"), list),
  ];
}

/** @param {Query} filters @param {Params} params */
export function timeline(filters, { days: chosen = "", cursor, periods }) {
  const days = Object.hasOwn(RANGES, chosen) ? chosen : "7";
  const ranges = Object.entries(RANGES).map(([value, label]) =>
    h(
      "a",
      {
        id: `range-${value}`,
        href: `${amended({ cursor, days: value })}#periods`,
        "aria-current": value === days && "true",
      },
      label,
    ),
  );
  const whole = h(
    "section",
    { class: "stack" },
    h(
      "div",
      { class: "heading" },
      h("h2", {}, "Timeline"),
      h("nav", { class: "segments", "aria-label": "Length of the timeline" }, ranges),
    ),
    region(
      "the timeline",
      () => get("/v1/access", { ...filters, since: `${days}d`, cursor: periods, limit: 200 }),
      (page) => picture(page, !filters.user, Number(days)),
    ),
  );
  return pagedAt("periods", whole);
}
