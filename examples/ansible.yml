# Applies one lock to every host:
#   ansible-playbook -i INVENTORY ansible.yml -e release_url=URL -e manifest_url=URL
# provision and the environment go under `prefix`, which is /opt/provision unless you set it.
- name: Apply a locked environment
  hosts: all
  gather_facts: false
  vars:
    home: "{{ prefix | default('/opt/provision') }}"
  tasks:
    - name: Create the folder
      ansible.builtin.file:
        path: "{{ home }}"
        state: directory
        mode: "0755"

    - name: Fetch bootstrap.sh
      ansible.builtin.get_url:
        url: "{{ release_url }}/bootstrap.sh"
        dest: "{{ home }}/bootstrap.sh"
        mode: "0755"
        force: true

    - name: Install provision, and apply the lock
      ansible.builtin.command:
        argv: [./bootstrap.sh, "{{ manifest_url }}", --locked, --json, --env, "{{ home }}/venv"]
        chdir: "{{ home }}"
      environment:
        PROVISION_INSTALL_DIR: "{{ home }}/bin"
      register: applied
      changed_when: (applied.stdout | from_json).installed | default([]) | length > 0
        or (applied.stdout | from_json).removed | default([]) | length > 0
        or (applied.stdout | from_json).repaired | default([]) | length > 0
