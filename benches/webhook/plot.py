"""CPU per review as an SVG bar chart, each review scaled to what the uid echo costs."""

SERIES = [("uid echo (the limit)", "#9aa4af"), ("rollguard", "#1a7f5a"), ("OPA", "#c9703a")]
WIDTH, LEFT, RIGHT, TOP, BAR = 760, 210, 130, 64, 15


def svg(results: dict[str, list[float]]) -> str:
    """`results` has, for each review's title, the microseconds of each series."""
    scale = (WIDTH - LEFT - RIGHT) / max(max(costs) / costs[0] for costs in results.values())
    group = BAR * (len(SERIES) + 1)
    height = TOP + group * len(results)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"'
        ' font-family="sans-serif" font-size="12">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        '<text x="12" y="22" font-size="15">'
        "Server CPU per review, in multiples of the limit (shorter is better)</text>",
    ]
    for index, (name, colour) in enumerate(SERIES):
        x = LEFT + index * 150
        parts.append(f'<rect x="{x}" y="36" width="12" height="12" fill="{colour}"/>')
        parts.append(f'<text x="{x + 17}" y="46">{name}</text>')
    for row, (title, costs) in enumerate(results.items()):
        top = TOP + row * group
        parts.append(f'<text x="{LEFT - 10}" y="{top + BAR + 11}" text-anchor="end">{title}</text>')
        for index, (cost, (_, colour)) in enumerate(zip(costs, SERIES, strict=True)):
            y, length = top + index * BAR, cost / costs[0] * scale
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR - 2}" fill="{colour}"/>')
            parts.append(
                f'<text x="{LEFT + length + 5:.1f}" y="{y + 11}">{cost / costs[0]:.1f}× ({cost:,.0f} µs)</text>'
            )
    return "\n".join([*parts, "</svg>\n"])
