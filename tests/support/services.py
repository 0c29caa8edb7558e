"""A service's folder, and a small service to start from."""

import json
from typing import Any

from support.databases import Database
from support.mounts import Mount

INTERFACES = "interface,hub_view,columns,rule_view,tags,description\n"
PLUGINS = "plugin,interface,view,position,description\n"


class Service:
    def __init__(self, mounted: Mount, db: Database, name: str = "products") -> None:
        self.mounted, self.db = mounted, db
        self.path = mounted.path / db.name / ".services" / name
        self.path.mkdir()

    def load(self, name: str, text: str) -> None:
        self.mounted.load(self.path / name, text)

    def read(self, name: str) -> str:
        return self.mounted.read(self.path / name)

    def rows(self, name: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.read(f"{name}.jsonl").splitlines()]

    def order(self, line: str) -> None:
        self.load("ctl", line + "\n")

    def refuse(self, line: str) -> str:
        return self.mounted.refuse(self.path / "ctl", line + "\n")

    def states(self) -> list[str]:
        return [row["state"] for row in self.rows("versions")]

    def define(
        self, columns: str = "id,name,currency", tags: str = "currency", hub: str = "products"
    ) -> None:
        self.load(
            "interfaces.csv", f'{INTERFACES}product,{hub},"{columns}",product_rules,"{tags}",For sale\n'
        )

    def plug(self, *names: str) -> None:
        lines = (
            f"{name},product,{name}_products,{len(names) - n},\n" for n, name in enumerate(reversed(names))
        )
        self.load("plugins.csv", PLUGINS + "".join(lines))

    def create_plugins(self) -> None:
        for number, name in enumerate(["crm", "web"], 1):
            self.db.execute(
                f"""CREATE VIEW {name}_products AS
                    SELECT currency, 'from {name}' AS name, {number} AS id, 0 AS extra
                    FROM product_rules WHERE plugin = '{name}'"""
            )

    def deploy_example(self) -> None:
        """Version 1 has an empty hub, and version 2 both plug-ins."""
        self.define()
        self.load("rules/product.csv", "plugin,currency\ncrm,EUR\nweb,USD\n")
        self.order("deploy")
        self.create_plugins()
        self.plug("crm", "web")
        self.order("deploy")
