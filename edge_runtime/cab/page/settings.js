// Choices that this browser remembers. The address may give the first: /?language=zh&theme=dim

const chosen = new Map(new URLSearchParams(location.search));

export function setting(name, value) {
  if (value !== undefined) chosen.set(name, `${value}`);
  try {
    if (value !== undefined) localStorage.setItem(name, value);
    return localStorage.getItem(name) ?? chosen.get(name);
  } catch {
    return chosen.get(name); // storage is blocked, or the disk is full
  }
}

export const shiftPattern = () => ({
  hours: Number(setting("shift_hours") ?? 12),
  start_hour: Number(setting("shift_start_hour") ?? 6),
});
